#include "training/inference_step.h"

#include <algorithm>
#include <utility>

namespace mx {

InferenceStep::InferenceStep(Network bound, const std::vector<Copy>& copies)
    : DeviceStep(std::move(bound)) {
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
  const std::vector<NDArray>& states = network().auxiliary_states;
  for (const Copy& copy : copies) {
    const auto is_target = [&](const NDArray& state) { return state.shares_memory_with(copy.to); };
    copies_.push_back(
        {copy, copy.from.write_count(), std::any_of(states.begin(), states.end(), is_target)});
  }
}

void InferenceStep::resume() {
  for (WatchedCopy& copy : copies_) {
    const uint64_t writes = copy.arrays.from.write_count();
    if (writes != copy.writes || copy.is_auxiliary) copy.arrays.to.copy_from(copy.arrays.from);
    copy.writes = writes;
  }
  // Validation, which checks labels, warns once in a run. Each prediction gives its own warnings.
  if (!network().checks_labels) program().renew_warnings();
}

}  // namespace mx
