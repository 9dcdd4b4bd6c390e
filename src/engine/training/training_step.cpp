#include "training/training_step.h"

#include <utility>

#include "base/error.h"

namespace mx {

TrainingStep::TrainingStep(Network bound, TrainState& state, size_t replica)
    : DeviceStep(std::move(bound)) {
  Builder builder;
  record_forward(builder, true);
  if (builder.losses().empty()) {
    fail(ErrorKind::kArgument,
         "The network has no loss to train on. End it with a layer such as SoftmaxOutput, "
         "LinearRegressionOutput or MakeLoss.");
  }
  state.record_backward(builder, replica);
  compile(builder);
  state.split(program(), replica);
}

}  // namespace mx
