#pragma once

#include "training/device_step.h"
#include "training/train_state.h"

namespace mx {

/// A training step on one device: forward, metric, backward, and then the update, or with
/// several replicas a store of the gradients.
class TrainingStep : public DeviceStep {
 public:
  /// The network holds the state's weights for this replica among its arguments.
  TrainingStep(Network bound, TrainState& state, size_t replica = 0);
};

/// The kernels that a training step would run on `device`, wherever the network's arrays are.
/// Nothing is compiled or run.
std::vector<KernelSpec> training_kernels(Network network, TrainState& state, Device& device);

}  // namespace mx
