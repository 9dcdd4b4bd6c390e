#pragma once

#include <map>

#include "kvstore/job.h"
#include "kvstore/kvstore.h"

namespace mx {

/// A value stays in this process, on the device that it was initialised from. With a job, each rank
/// keeps a copy of every value, and applies the same updates to it.
class LocalStore final : public KVStore {
 public:
  explicit LocalStore(Job* job = nullptr) : job_(job) {}

  int rank() const override { return job_ ? job_->rank() : 0; }
  int workers() const override { return job_ ? job_->size() : 1; }
  void init(Key key, const NDArray& value) override;
  void push(Key key, const std::vector<NDArray>& parts, const Updater& update) override;
  void pull(Key key, const std::vector<NDArray>& destinations) override;

 private:
  /// The key's value, having checked that the arrays have its shape.
  const NDArray& value_for(Key key, const std::vector<NDArray>& arrays) const;

  Job* job_;
  std::map<Key, NDArray> values_;
};

}  // namespace mx
