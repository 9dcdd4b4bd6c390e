#include "training/bucketed_all_reduce.h"

#include <utility>

namespace mx {
namespace {

/// The least size of a bucket. A smaller transfer would spend most of its time on latency.
constexpr int64_t kBucketFloats = int64_t{1} << 20;

}  // namespace

BucketedAllReduce::BucketedAllReduce(const std::vector<NDArray>& weights,
                                     const std::vector<Context>& contexts, DeviceGroup& group)
    : group_(group) {
  for (const Context context : contexts) parts_.emplace_back(weights, context);
  const Gradients& first = parts_.front();
  const auto start_of = [&](size_t weight) {
    if (weight == weights.size()) return first.all.size();
    return static_cast<int64_t>(first.views[weight].address_to_read().offset / sizeof(float));
  };
  size_t end = weights.size();
  do {
    Bucket bucket{end, end, {}, 0};
    while (bucket.begin > 0 && bucket.floats < kBucketFloats) {
      bucket.floats = start_of(end) - start_of(--bucket.begin);
    }
    for (const Gradients& part : parts_) {
      bucket.addresses.push_back(part.all.address() + start_of(bucket.begin) * sizeof(float));
    }
    end = bucket.begin;
    buckets_.push_back(std::move(bucket));
  } while (end > 0);
}

std::vector<std::vector<NDArray>> BucketedAllReduce::buckets_of(size_t replica) const {
  const NDArray* views = part(replica).views.data();
  std::vector<std::vector<NDArray>> groups;
  groups.reserve(buckets_.size());
  for (const Bucket& bucket : buckets_)
    groups.emplace_back(views + bucket.begin, views + bucket.end);
  return groups;
}

void BucketedAllReduce::add_up(size_t count, FunctionRef<void(int)> launch) {
  for (size_t i = count; i < parts_.size(); ++i) parts_[i].all.fill_zero();
  for (size_t i = 0; i < buckets_.size(); ++i) {
    launch(static_cast<int>(i));
    group_.start_sum(buckets_[i].addresses, buckets_[i].floats);
  }
  group_.finish();
}

}  // namespace mx
