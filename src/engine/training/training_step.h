#pragma once

#include "training/device_step.h"
#include "training/train_state.h"

namespace mx {

/// A training step on one device: forward, metric, backward, and what the learner does with the
/// gradients.
class TrainingStep : public DeviceStep {
 public:
  /// The network holds the learner's weights for this replica among its arguments.
  TrainingStep(Network bound, TrainState& learner, size_t replica = 0);
};

}  // namespace mx
