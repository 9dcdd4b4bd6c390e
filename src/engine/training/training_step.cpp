#include "training/training_step.h"

#include <utility>

#include "base/error.h"
#include "graph/rewrites.h"

namespace mx {
namespace {

class RecordedStep final : public DeviceStep {
 public:
  RecordedStep(Network bound, TrainState& state, Builder& builder) : DeviceStep(std::move(bound)) {
    record_forward(builder, true);
    state.record_backward(builder, 0);
  }
};

}  // namespace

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

std::vector<KernelSpec> training_kernels(Network network, TrainState& state, Device& device) {
  Builder builder;
  const RecordedStep step(std::move(network), state, builder);
  const Computation computation = rewritten(builder, device);
  std::vector<KernelSpec> kernels;
  kernels.reserve(computation.instructions.size());
  for (const Computation::Instruction& instruction : computation.instructions) {
    kernels.push_back(computation.spec_of(instruction));
  }
  return kernels;
}

}  // namespace mx
