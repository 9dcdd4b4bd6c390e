#include <utility>

#include "backend/gpu/cuda/convolutions.h"
#include "backend/gpu/cuda/module.h"
#include "backend/gpu/cuda/nccl_group.h"
#include "backend/gpu/cuda/products.h"
#include "backend/gpu/cuda/recurrences.h"
#include "backend/gpu/cuda/system.h"
#include "backend/gpu/cuda/uploader.h"
#include "backend/gpu/fallbacks.h"
#include "backend/gpu/kernels/prelude.h"
#include "base/error.h"

namespace mx::gpu::cuda {
namespace {

class GraphRecording final : public Recording {
 public:
  GraphRecording(const Queue& queue, CUgraphExec graph) : queue_(queue), graph_(graph) {}
  GraphRecording(const GraphRecording&) = delete;
  GraphRecording& operator=(const GraphRecording&) = delete;
  /// The driver lets a launch that is under way finish first.
  ~GraphRecording() override { queue_.driver().cuGraphExecDestroy(graph_); }

  void replay() override {
    queue_.driver().check(queue_.driver().cuGraphLaunch(graph_, queue_.stream()), "cuGraphLaunch");
  }

 private:
  const Queue& queue_;
  CUgraphExec graph_;
};

/// Ends on every path, since a stream left capturing would swallow all later work.
class Capture {
 public:
  explicit Capture(const Queue& queue) : queue_(queue), driver_(queue.driver()) {
    // Thread-local, so that other threads' use of CUDA neither breaks it nor is refused.
    driver_.check(
        driver_.cuStreamBeginCapture(queue_.stream(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
        "cuStreamBeginCapture");
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() {
    if (!has_ended_) driver_.cuStreamEndCapture(queue_.stream(), &graph_);
    if (graph_ != nullptr) driver_.cuGraphDestroy(graph_);
  }

  std::unique_ptr<Recording> finish() {
    has_ended_ = true;
    driver_.check(driver_.cuStreamEndCapture(queue_.stream(), &graph_), "cuStreamEndCapture");
    CUgraphExec executable = nullptr;
    driver_.check(driver_.cuGraphInstantiateWithFlags(&executable, graph_, 0),
                  "cuGraphInstantiate");
    return std::make_unique<GraphRecording>(queue_, executable);
  }

 private:
  const Queue& queue_;
  const Driver& driver_;
  CUgraph graph_ = nullptr;
  bool has_ended_ = false;
};

class CudaRuntime final : public Runtime {
 public:
  CudaRuntime(const Api& api, Card card, DiskCache cache)
      : api_(api),
        card_(std::move(card)),
        cache_(std::move(cache)),
        settings_(Settings::from_environment()),
        queue_(api.driver, card_.device),
        uploader_(queue_, settings_.pins_input),
        products_(api.cublas, queue_, settings_.tf32_products),
        may_start_convolutions_(card_.cudnn_version != 0 && settings_.uses_cudnn),
        may_start_recurrences_(may_start_convolutions_) {}

  void activate() override { queue_.activate(); }
  std::string name() const override { return card_.info.name; }
  bool has_float64() const override { return true; }
  /// Tensor cores have it from Ampere on.
  Bfloat16 bfloat16() const override {
    return card_.capability >= 80 ? Bfloat16::kByLibraries : Bfloat16::kNobody;
  }
  bool orders_groups() const override { return true; }
  ArgumentLimits argument_limits() const override { return kCudaArguments; }
  int compute_units() const override { return card_.multiprocessors; }
  void* allocate(size_t bytes) override { return queue_.allocate(bytes); }
  void release(void* buffer) noexcept override { queue_.release(buffer); }
  void upload(Address to, const void* from, size_t bytes) override {
    uploader_.upload(to, from, bytes);
  }
  void copy(Address to, Address from, size_t bytes) override { queue_.copy(to, from, bytes); }
  void wait() override { queue_.wait(); }

  void download(void* to, Address from, size_t bytes) override { queue_.download(to, from, bytes); }

  void zero(Address to, size_t bytes) override { queue_.fill(to, 0, bytes); }

  const char* prelude() const override { return kernels::kCudaPrelude; }
  std::string compiler_identity() const override {
    return cuda::compiler_identity(api_.nvrtc, card_.target);
  }
  Compiled compile(const std::string& source, const std::string& name) override {
    std::string binary = cuda::compile(api_.nvrtc, card_.target, source);
    return {load(binary, name), std::move(binary)};
  }
  std::unique_ptr<Function> load(const std::string& binary, const std::string& name) override {
    return cuda::load(queue_, binary, name);
  }

  std::unique_ptr<Kernel> prepare_gemm(const Gemm& gemm) override {
    return products_.prepare(gemm);
  }

  std::unique_ptr<Kernel> prepare_convolution(const Convolution& convolution,
                                              DType dtype) override {
    if (std::exchange(may_start_convolutions_, false)) {
      convolutions_ = Convolutions::start(api_.cudnn, queue_, card_, settings_, cache_);
    }
    return convolutions_ ? convolutions_->prepare(convolution, dtype)
                         : without_cudnn("convolution");
  }

  std::unique_ptr<Kernel> prepare_recurrent(const Recurrent& layer) override {
    return has_recurrences() ? recurrences_->prepare(layer) : without_cudnn("recurrent");
  }
  int64_t recurrent_reserve(const Recurrent& layer) override {
    return has_recurrences() ? recurrences_->reserve_floats(layer) : 0;
  }

  bool can_group() override { return settings_.uses_nccl && api_.open_nccl().has_value(); }

  std::unique_ptr<DeviceGroup> group(const std::vector<Runtime*>& cards,
                                     const DeviceGroup::Membership& membership) override {
    const std::optional<Nccl> nccl = api_.open_nccl();
    if (!nccl) return nullptr;
    std::vector<const Queue*> queues;
    queues.reserve(cards.size());
    for (Runtime* card : cards) queues.push_back(&static_cast<CudaRuntime*>(card)->queue_);
    return make_nccl_group(*nccl, queues, membership);
  }

  std::unique_ptr<Recording> record(FunctionRef<void()> launches) override {
    if (!settings_.uses_graphs) return nullptr;
    try {
      Capture capture(queue_);
      launches();
      return capture.finish();
    } catch (const Error& error) {
      // Nothing has run. The caller launches the kernels itself, which reports a real failure.
      count_fallback("graph", text("A capture failed. ", error.what()));
      return nullptr;
    }
  }

 private:
  std::unique_ptr<Kernel> without_cudnn(const char* kind) const {
    if (settings_.uses_cudnn) {
      count_fallback(kind, card_.cudnn_version == 0 ? "There is no cuDNN that this card can use."
                                                    : "cuDNN did not start.");
    }
    return nullptr;
  }

  bool has_recurrences() {
    if (std::exchange(may_start_recurrences_, false)) {
      recurrences_ = Recurrences::start(api_.cudnn, queue_, settings_);
    }
    return recurrences_ != nullptr;
  }

  const Api& api_;
  Card card_;
  DiskCache cache_;
  Settings settings_;
  Queue queue_;
  Uploader uploader_;
  Products products_;
  bool may_start_convolutions_;
  bool may_start_recurrences_;
  std::unique_ptr<Convolutions> convolutions_;
  std::unique_ptr<Recurrences> recurrences_;
};

}  // namespace

std::unique_ptr<Runtime> open_runtime(const Api& api, const Card& card, const DiskCache& cache) {
  return std::make_unique<CudaRuntime>(api, card, cache);
}

}  // namespace mx::gpu::cuda
