#include "backend/gpu/cuda/convolutions.h"

#include <map>
#include <optional>
#include <utility>

#include "backend/gpu/cuda/plan_choice.h"
#include "backend/gpu/fallbacks.h"
#include "base/error.h"
#include "base/host.h"

namespace mx::gpu::cuda {

#if MXNET_USE_CUDNN
namespace {

class CudnnKernel final : public Kernel {
 public:
  CudnnKernel(const Queue& queue, ExecutionPlan plan, const std::array<size_t, 3>& bytes)
      : queue_(queue), plan_(std::move(plan)), bytes_(bytes) {}

  size_t workspace_bytes() const override { return plan_.workspace_bytes; }

  void run(const KernelArgs& args) override {
    const std::array<Address, 3> given = {args.inputs[0], args.inputs[1], args.outputs[0]};
    std::array<Address, 3> used;
    ExecutionPlan::Pointers pointers{};
    for (size_t i = 0; i < given.size(); ++i) {
      used[i] = aligned(i, given[i]);
      pointers[i] = pointer_to<float>(used[i]);
      if (i < 2 && !(used[i] == given[i])) queue_.copy(used[i], given[i], bytes_[i]);
    }
    if (plan_.workspace_bytes > 0) pointers.back() = pointer_to<float>(args.workspace);
    if (!pack_ || pointers != packed_) {
      pack_ = plan_.pack(pointers);
      packed_ = pointers;
    }
    plan_.run(*pack_);
    if (!(used[2] == given[2])) queue_.copy(given[2], used[2], bytes_[2]);
  }

 private:
  /// Only a view that starts inside an array can be misaligned. That is too rare to plan memory
  /// for, so its buffer is made on first sight, which comes before any capture.
  Address aligned(size_t operand, Address address) {
    if (device_pointer(address) % kCudnnAlignment == 0) return address;
    Queue::Buffer& buffer = realigned_[operand];
    if (!buffer) buffer = queue_.borrow(bytes_[operand]);
    if (!buffer) queue_.driver().check(CUDA_ERROR_OUT_OF_MEMORY, "a convolution");
    return {buffer.get(), 0};
  }

  const Queue& queue_;
  ExecutionPlan plan_;
  std::array<size_t, 3> bytes_;
  std::array<Queue::Buffer, 3> realigned_;
  std::optional<Descriptor> pack_;
  ExecutionPlan::Pointers packed_{};
};

class CudnnConvolutions final : public Convolutions {
 public:
  CudnnConvolutions(const Cudnn& cudnn, const Queue& queue, const Card& card,
                    const Settings& settings, const DiskCache& cache)
      : queue_(queue), chooser_(cudnn, cudnn.start(queue.stream()), queue, card, settings, cache) {}

  // A refusal is not remembered, since its cause may pass.
  std::unique_ptr<Kernel> prepare(const Convolution& convolution, DType dtype) override {
    const std::string name = convolution_name(convolution, dtype);
    try {
      if (!is_describable(convolution)) {
        fail(ErrorKind::kUnsupported, "Its sizes are beyond what cuDNN can describe.");
      }
      auto known = plans_.find(name);
      if (known == plans_.end())
        known = plans_.emplace(name, chooser_.choose(convolution, dtype)).first;
      return std::make_unique<CudnnKernel>(queue_, known->second,
                                           operand_bytes(convolution, dtype));
    } catch (const Error& error) {
      // If the card itself has failed, that is an error and no reason to try another way.
      queue_.wait();
      count_fallback("convolution", text(name, ": ", error.what()));
      return nullptr;
    }
  }

 private:
  const Queue& queue_;
  PlanChooser chooser_;
  std::map<std::string, ExecutionPlan> plans_;
};

}  // namespace

std::unique_ptr<Convolutions> Convolutions::start(const Cudnn& cudnn, const Queue& queue,
                                                  const Card& card, const Settings& settings,
                                                  const DiskCache& cache) {
  try {
    return std::make_unique<CudnnConvolutions>(cudnn, queue, card, settings, cache);
  } catch (const Error& error) {
    host::warn(text("cuDNN did not start, so convolutions will be slower. ", error.what()));
    return nullptr;
  }
}
#else
std::unique_ptr<Convolutions> Convolutions::start(const Cudnn& /*cudnn*/, const Queue& /*queue*/,
                                                  const Card& /*card*/,
                                                  const Settings& /*settings*/,
                                                  const DiskCache& /*cache*/) {
  return nullptr;
}
#endif

}  // namespace mx::gpu::cuda
