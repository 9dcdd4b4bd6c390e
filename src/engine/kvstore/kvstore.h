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

  /// Stores a copy under a new key.
  virtual void init(Key key, const NDArray& value) = 0;

  /// Sums one array from each device. Without an updater the sum becomes the key's value.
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
};

/// Throws for a type that is unknown or needs several processes.
Placement placement_of(const std::string& type);

/// Takes MXNet's names for the types. The one function that names the implementations.
std::shared_ptr<KVStore> make_kvstore(const std::string& type);

}  // namespace mx
