#pragma once

#include <vector>

#include "runtime/device_group.h"
#include "training/gradient_sum.h"

namespace mx {

/// Adds up the gradients of several replicas where they lie, so that each card has the sum. It goes
/// by buckets of weights from the last to the first, as the backward pass finishes them.
class BucketedAllReduce {
 public:
  BucketedAllReduce(const std::vector<NDArray>& weights, const std::vector<Context>& contexts,
                    DeviceGroup& group);

  const Gradients& part(size_t replica) const { return parts_.at(replica); }
  /// A replica's gradients, by bucket.
  std::vector<std::vector<NDArray>> buckets_of(size_t replica) const;

  /// Calls launch(bucket), which queues the work of the first `count` replicas up to that bucket's
  /// gradients, and starts each bucket's sum after it. The other replicas add nothing.
  void add_up(size_t count, FunctionRef<void(int)> launch);

 private:
  struct Bucket {
    /// The range of its weights.
    size_t begin = 0;
    size_t end = 0;
    /// Where its gradients start on each card.
    std::vector<Address> addresses;
    int64_t floats = 0;
  };

  DeviceGroup& group_;
  std::vector<Gradients> parts_;
  std::vector<Bucket> buckets_;
};

}  // namespace mx
