#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/ndarray.h"

namespace mx {

/// Arrays that several devices share, by key. A call that throws has changed no stored value.
class KVStore {
 public:
  using Key = int64_t;
  /// Gives a key's new value, from its current one and the sum of what was pushed.
  using Updater = std::function<NDArray(Key key, const NDArray& value, const NDArray& sum)>;

  virtual ~KVStore() = default;

  /// Of the processes that share it, counting from 0.
  virtual int rank() const = 0;
  virtual int workers() const = 0;

  /// Stores a copy under a new key: with several workers, of rank 0's value.
  virtual void init(Key key, const NDArray& value) = 0;

  /// Sums one array from each device of each worker. Without an updater the sum becomes the key's
  /// value.
  virtual void push(Key key, const std::vector<NDArray>& parts, const Updater& update) = 0;

  /// Writes the key's value into each array.
  virtual void pull(Key key, const std::vector<NDArray>& destinations) = 0;
};

/// Where a type of store has the gradients of several devices summed and applied.
struct Placement {
  /// On the CPU, and otherwise on the first device.
  bool sums_on_cpu = true;
  /// Weights are updated beside the sum and sent out. Otherwise each device updates its own.
  bool updates_once = true;
  /// The sum is also over the ranks of the Job.
  bool is_distributed = false;
};

/// Throws for a type that is unknown or asynchronous.
Placement placement_of(const std::string& type);

/// Takes MXNet's names for the types. The one function that names the implementations.
std::shared_ptr<KVStore> make_kvstore(const std::string& type);

}  // namespace mx
