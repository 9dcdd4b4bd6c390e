#include "backend/gpu/cuda/recurrences.h"

#include <optional>
#include <utility>

#include "backend/gpu/cuda/descriptors.h"
#include "backend/gpu/cuda/rnn_descriptors.h"
#include "backend/gpu/fallbacks.h"
#include "base/error.h"
#include "base/host.h"
#include "runtime/recurrent_layout.h"

namespace mx::gpu::cuda {

#if MXNET_USE_CUDNN
namespace {

using Layout = RecurrentLayout;

/// What cuDNN asks for, in bytes.
struct Spaces {
  size_t weights = 0;
  size_t work = 0;
  /// 0 in inference.
  size_t reserve = 0;
};

struct RnnPlan {
  RnnDescriptors descriptors;
  Spaces spaces;
};

size_t padded(size_t bytes) {
  return static_cast<size_t>(round_up(static_cast<int64_t>(bytes), 256));
}

/// cuDNN lays out one layer's weights as Recurrent does, so they are used where they are. They,
/// their gradient and the reserve must be aligned, and go through the workspace when they are not.
class RnnKernel final : public Kernel {
 public:
  RnnKernel(const Cudnn& cudnn, cudnnHandle_t handle, const Queue& queue, const Recurrent& layer,
            RnnPlan plan)
      : cudnn_(cudnn),
        handle_(handle),
        queue_(queue),
        op_(layer),
        d_(std::move(plan.descriptors)),
        bytes_(plan.spaces),
        reserve_at_(padded(bytes_.work)),
        weights_at_(reserve_at_ + padded(bytes_.reserve)),
        gradient_at_(weights_at_ + padded(bytes_.weights)) {}

  size_t workspace_bytes() const override {
    return gradient_at_ + (is_gradient() ? bytes_.weights : 0);
  }

  void run(const KernelArgs& args) override {
    const Address weights = aligned(args.inputs[Layout::kParameters], args.workspace + weights_at_);
    copy(weights, args.inputs[Layout::kParameters], bytes_.weights);
    if (!is_gradient()) return forward(args, weights);
    // cuDNN overwrites the reserve, and a backward pass may be run again.
    copy(args.workspace + reserve_at_, args.inputs[op_.reserve_input()], bytes_.reserve);
    pass_to_data(args, weights);
    pass_to_weights(args);
  }

 private:
  bool is_gradient() const { return op_.pass == Recurrent::Pass::kGradient; }

  static Address aligned(Address given, Address spare) {
    return device_pointer(given) % kCudnnAlignment == 0 ? given : spare;
  }
  void copy(Address to, Address from, size_t bytes) const {
    if (!(to == from)) queue_.copy(to, from, bytes);
  }
  float* cell_after(const Address* state) const {
    return op_.is_lstm() ? pointer_to<float>(state[1]) : nullptr;
  }

  void forward(const KernelArgs& args, Address weights) const {
    const bool is_training = op_.pass == Recurrent::Pass::kTraining;
    const Address given = is_training ? args.outputs[op_.reserve_output()] : Address{};
    const Address reserve = aligned(given, args.workspace + reserve_at_);
    const Address* first = args.inputs + Layout::kState;
    const Address* last = args.outputs + Layout::kStateOutput;
    cudnn_.check(
        cudnn_.adv.cudnnRNNForward(
            handle_, d_.rnn.get(), is_training ? CUDNN_FWD_MODE_TRAINING : CUDNN_FWD_MODE_INFERENCE,
            nullptr, d_.x.get(), pointer_to<float>(args.inputs[Layout::kX]), d_.y.get(),
            pointer_to<float>(args.outputs[Layout::kYOutput]), d_.state.get(),
            pointer_to<float>(*first), pointer_to<float>(*last), d_.state.get(), cell_after(first),
            cell_after(last), bytes_.weights, pointer_to<float>(weights), bytes_.work,
            pointer_to<float>(args.workspace), bytes_.reserve,
            is_training ? pointer_to<float>(reserve) : nullptr),
        "cudnnRNNForward");
    copy(given, reserve, bytes_.reserve);
  }

  void pass_to_data(const KernelArgs& args, Address weights) const {
    const Address* first = args.inputs + Layout::kState;
    const Address* from_last = args.inputs + op_.state_gradient_input();
    const Address* to_first = args.outputs + Layout::kState;
    cudnn_.check(
        cudnn_.adv.cudnnRNNBackwardData_v8(
            handle_, d_.rnn.get(), nullptr, d_.y.get(),
            pointer_to<float>(args.inputs[op_.y_input()]),
            pointer_to<float>(args.inputs[op_.y_gradient_input()]), d_.x.get(),
            pointer_to<float>(args.outputs[Layout::kX]), d_.state.get(), pointer_to<float>(*first),
            pointer_to<float>(*from_last), pointer_to<float>(*to_first), d_.state.get(),
            cell_after(first), cell_after(from_last), cell_after(to_first), bytes_.weights,
            pointer_to<float>(weights), bytes_.work, pointer_to<float>(args.workspace),
            bytes_.reserve, pointer_to<float>(args.workspace + reserve_at_)),
        "cudnnRNNBackwardData_v8");
  }

  void pass_to_weights(const KernelArgs& args) const {
    const Address given = args.outputs[Layout::kParameters];
    const Address gradient = aligned(given, args.workspace + gradient_at_);
    // cuDNN can only add to it.
    queue_.fill(gradient, 0, bytes_.weights);
    cudnn_.check(cudnn_.adv.cudnnRNNBackwardWeights_v8(
                     handle_, d_.rnn.get(), CUDNN_WGRAD_MODE_ADD, nullptr, d_.x.get(),
                     pointer_to<float>(args.inputs[Layout::kX]), d_.state.get(),
                     pointer_to<float>(args.inputs[Layout::kState]), d_.y.get(),
                     pointer_to<float>(args.inputs[op_.y_input()]), bytes_.weights,
                     pointer_to<float>(gradient), bytes_.work, pointer_to<float>(args.workspace),
                     bytes_.reserve, pointer_to<float>(args.workspace + reserve_at_)),
                 "cudnnRNNBackwardWeights_v8");
    copy(given, gradient, bytes_.weights);
  }

  const Cudnn& cudnn_;
  cudnnHandle_t handle_;
  const Queue& queue_;
  Layout op_;
  RnnDescriptors d_;
  Spaces bytes_;
  /// In the workspace, which starts with cuDNN's own.
  size_t reserve_at_;
  size_t weights_at_;
  size_t gradient_at_;
};

class CudnnRecurrences final : public Recurrences {
 public:
  CudnnRecurrences(const Cudnn& cudnn, const Queue& queue, const Settings& settings)
      : cudnn_(cudnn),
        queue_(queue),
        uses_tf32_(settings.tf32_layers),
        handle_(cudnn.start(queue.stream())) {}

  std::unique_ptr<Kernel> prepare(const Recurrent& layer) override {
    std::string reason;
    if (std::optional<RnnPlan> plan = plan_for(layer, reason)) {
      return std::make_unique<RnnKernel>(cudnn_, handle_, queue_, layer, std::move(*plan));
    }
    count_fallback("recurrent", text("Batch ", layer.batch, ", steps ", layer.steps, ", inputs ",
                                     layer.inputs, ", units ", layer.hidden, ": ", reason));
    return nullptr;
  }

  int64_t reserve_floats(const Recurrent& layer) override {
    std::string reason;
    const std::optional<RnnPlan> plan = plan_for(layer, reason);
    // Never 0, which would say that cuDNN is not used.
    return plan ? static_cast<int64_t>(plan->spaces.reserve / sizeof(float)) + 1 : 0;
  }

 private:
  /// Training and its gradient get the same answer, as they must to share a reserve.
  std::optional<RnnPlan> plan_for(const Recurrent& layer, std::string& reason) const {
    const cudnnForwardMode_t mode = layer.pass == Recurrent::Pass::kInference
                                        ? CUDNN_FWD_MODE_INFERENCE
                                        : CUDNN_FWD_MODE_TRAINING;
    try {
      if (!is_describable(layer)) {
        fail(ErrorKind::kUnsupported, "Its sizes are beyond what cuDNN can describe.");
      }
      const RnnDescriptors d(cudnn_, handle_, layer, uses_tf32_);
      Spaces bytes;
      cudnn_.check(cudnn_.adv.cudnnGetRNNWeightSpaceSize(handle_, d.rnn.get(), &bytes.weights),
                   "cudnnGetRNNWeightSpaceSize");
      cudnn_.check(cudnn_.adv.cudnnGetRNNTempSpaceSizes(handle_, d.rnn.get(), mode, d.x.get(),
                                                        &bytes.work, &bytes.reserve),
                   "cudnnGetRNNTempSpaceSizes");
      // Any other size would mean padding, and so another layout.
      const auto count = static_cast<size_t>(Layout(layer).parameter_count());
      if (bytes.weights != count * sizeof(float)) {
        fail(ErrorKind::kUnsupported, "cuDNN lays its weights out in another way.");
      }
      return RnnPlan{d, bytes};
    } catch (const Error& error) {
      // Running out of memory may not happen to the other pass, so it cannot decide the layout.
      if (error.kind() == ErrorKind::kMemory) throw;
      reason = error.what();
      return std::nullopt;
    }
  }

  const Cudnn& cudnn_;
  const Queue& queue_;
  bool uses_tf32_;
  cudnnHandle_t handle_;
};

}  // namespace

std::unique_ptr<Recurrences> Recurrences::start(const Cudnn& cudnn, const Queue& queue,
                                                const Settings& settings) {
  try {
    return std::make_unique<CudnnRecurrences>(cudnn, queue, settings);
  } catch (const Error& error) {
    host::warn(text("cuDNN did not start, so recurrent layers will be slower. ", error.what()));
    return nullptr;
  }
}
#else
std::unique_ptr<Recurrences> Recurrences::start(const Cudnn& /*cudnn*/, const Queue& /*queue*/,
                                                const Settings& /*settings*/) {
  return nullptr;
}
#endif

}  // namespace mx::gpu::cuda
