#pragma once

#include <memory>
#include <string>
#include <vector>

#include "mxnet/optimizer.h"

namespace mxnet::cpp {

/// Arrays that devices share by key, and with a `dist_` type, the ranks of an MPI job too. Every
/// rank then calls Init() and Push() in the same order. One thread uses it at a time.
class MXNET_API KVStore {
 public:
  explicit KVStore(const std::string& type = "local");
  KVStore(const KVStore&) = delete;
  KVStore& operator=(const KVStore&) = delete;
  ~KVStore();

  /// Stores a copy: in a job, of rank 0's value.
  void Init(int key, const NDArray& value);

  /// Sums the arrays over devices and ranks. The sum replaces the key's value, or with an
  /// optimizer is its gradient.
  void Push(int key, const std::vector<NDArray>& parts);
  void Push(int key, const NDArray& part) { Push(key, std::vector<NDArray>{part}); }

  void Pull(int key, NDArray* destination);

  void SetOptimizer(std::unique_ptr<Optimizer> optimizer);

  int GetRank() const;
  int GetNumWorkers() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mxnet::cpp
