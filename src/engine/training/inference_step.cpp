#include "training/inference_step.h"

#include <algorithm>
#include <utility>

namespace mx {

InferenceStep::InferenceStep(Network bound, bool collects) : DeviceStep(std::move(bound)) {
  Builder builder;
  record_forward(builder, false);
  if (network().checks_labels) {
    // Nothing uses these gradients, so only the checks that they begin with are compiled.
    for (const Builder::Loss& loss : builder.losses()) {
      builder.resume_label(loss.label);
      loss.gradient();
    }
  }
  is_random_ = builder.computation().random_key_slot >= 0;
  for (Computation::Slot& slot : builder.computation().slots) {
    const auto fills_slot = [&](const Feed& feed) {
      return feed.array.shares_memory_with(slot.array);
    };
    slot.rarely_changes = std::none_of(network().feeds.begin(), network().feeds.end(), fills_slot);
  }
  compile(builder);
  if (!collects) return;
  for (const NDArray& output : outputs()) {
    Shape shape = output.shape();
    if (shape.empty()) shape.resize(1);
    shape[0] = 0;
    collected_.push_back({shape, {}});
  }
}

void InferenceStep::release_arena() {
  for (Collected& output : collected_) {
    output.shape[0] = 0;
    output.pieces.clear();
  }
  program().release_arena();
  program().renew_warnings();
}

void InferenceStep::after_step() {
  for (size_t i = 0; i < collected_.size(); ++i) {
    const NDArray rows = without_padding(outputs()[i]);
    collected_[i].pieces.push_back(rows.to_vector());
    collected_[i].shape[0] += rows.shape().empty() ? 1 : rows.shape()[0];
  }
}

}  // namespace mx
