#include "backend/gpu/cuda/convolutions.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "backend/gpu/cuda/descriptors.h"
#include "base/error.h"
#include "base/host.h"

namespace mx::gpu::cuda {

#if MXNET_USE_CUDNN
namespace {

constexpr int64_t kWorkspaceLimit = int64_t{1} << 30;

struct ExecutionPlan {
  Descriptor descriptor;
  size_t workspace_bytes;
};

/// In the order of kTensorIds.
std::array<size_t, 3> operand_bytes(const Convolution& convolution) {
  const Window& w = convolution.window;
  const auto bytes = [](int64_t count, const Window::Extents& extents) {
    return sizeof(float) * static_cast<size_t>(count * extents[0] * extents[1] * extents[2]);
  };
  const size_t x = bytes(w.batch * convolution.in_channels, w.input);
  const size_t y = bytes(w.batch * convolution.out_channels, w.output);
  const size_t filters =
      bytes(convolution.out_channels * convolution.in_channels / convolution.groups, w.kernel);
  if (convolution.pass == Convolution::Pass::kForward) return {x, filters, y};
  if (convolution.pass == Convolution::Pass::kDataGradient) return {y, filters, x};
  return {y, x, filters};
}

class CudnnKernel final : public Kernel {
 public:
  CudnnKernel(const Cudnn& cudnn, cudnnHandle_t handle, const Queue& queue, ExecutionPlan plan,
              const std::array<size_t, 3>& bytes)
      : cudnn_(cudnn), handle_(handle), queue_(queue), plan_(std::move(plan)), bytes_(bytes) {}
  CudnnKernel(const CudnnKernel&) = delete;
  CudnnKernel& operator=(const CudnnKernel&) = delete;
  ~CudnnKernel() override {
    for (void* buffer : realigned_) {
      if (buffer != nullptr) queue_.release(buffer);
    }
  }

  size_t workspace_bytes() const override { return plan_.workspace_bytes; }

  void run(const KernelArgs& args) override {
    const std::array<Address, 3> given = {args.inputs[0], args.inputs[1], args.outputs[0]};
    std::array<Address, 3> used;
    Pointers pointers{};
    for (size_t i = 0; i < given.size(); ++i) {
      used[i] = aligned(i, given[i]);
      pointers[i] = float_pointer(used[i]);
      if (i < 2 && !(used[i] == given[i])) queue_.copy(used[i], given[i], bytes_[i]);
    }
    if (plan_.workspace_bytes > 0) pointers.back() = float_pointer(args.workspace);
    cudnn_.check(cudnn_.cudnnBackendExecute(handle_, plan_.descriptor.get(), pack_for(pointers)),
                 "cudnnBackendExecute");
    if (!(used[2] == given[2])) queue_.copy(given[2], used[2], bytes_[2]);
  }

 private:
  /// The tensors, and then the workspace.
  using Pointers = std::array<void*, 4>;

  /// Only a view that starts inside an array can be misaligned. That is too rare to plan memory
  /// for, so its buffer is made on first sight, which comes before any capture.
  Address aligned(size_t operand, Address address) {
    if (device_pointer(address) % kCudnnAlignment == 0) return address;
    void*& buffer = realigned_[operand];
    if (buffer == nullptr) buffer = queue_.allocate(bytes_[operand]);
    if (buffer == nullptr) queue_.driver().check(CUDA_ERROR_OUT_OF_MEMORY, "a convolution");
    return {buffer, 0};
  }

  cudnnBackendDescriptor_t pack_for(const Pointers& pointers) {
    if (!pack_ || pointers != packed_) {
      pack_ = Descriptor(cudnn_, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
                  .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, kTensorIds.data(),
                       kTensorIds.size())
                  .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers.data(),
                       kTensorIds.size())
                  .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, &pointers.back())
                  .finalize();
      packed_ = pointers;
    }
    return pack_->get();
  }

  const Cudnn& cudnn_;
  cudnnHandle_t handle_;
  const Queue& queue_;
  ExecutionPlan plan_;
  std::array<size_t, 3> bytes_;
  std::array<void*, 3> realigned_{};
  std::optional<Descriptor> pack_;
  Pointers packed_{};
};

Shape key_of(const Convolution& convolution) {
  const Window& w = convolution.window;
  Shape key = {static_cast<int64_t>(convolution.pass), convolution.in_channels,
               convolution.out_channels, convolution.groups, w.batch};
  for (const Window::Extents& extents : {w.input, w.kernel, w.stride, w.dilate, w.pad}) {
    key.insert(key.end(), extents.begin(), extents.end());
  }
  return key;
}

class CudnnConvolutions final : public Convolutions {
 public:
  CudnnConvolutions(const Cudnn& cudnn, const Queue& queue, const Settings& settings)
      : cudnn_(cudnn), queue_(queue), settings_(settings) {
    cudnn_.check(cudnn_.cudnnCreate(&handle_), "cudnnCreate");
    cudnn_.check(cudnn_.cudnnSetStream(handle_, queue_.stream()), "cudnnSetStream");
  }

  std::unique_ptr<Kernel> prepare(const Convolution& convolution) override {
    if (!is_describable(convolution)) return nullptr;
    const Shape key = key_of(convolution);
    auto known = plans_.find(key);
    if (known == plans_.end()) known = plans_.emplace(key, choose_plan(convolution)).first;
    const std::optional<ExecutionPlan>& plan = known->second;
    if (!plan) return nullptr;
    return std::make_unique<CudnnKernel>(cudnn_, handle_, queue_, *plan,
                                         operand_bytes(convolution));
  }

 private:
  std::optional<ExecutionPlan> choose_plan(const Convolution& convolution) const {
    Descriptor graph(cudnn_, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, describe_convolution(cudnn_, convolution))
        .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, &handle_);
    if (!graph.try_finalize()) return std::nullopt;
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      for (const Descriptor& configuration : suggestions(graph, mode)) {
        if (!is_acceptable(configuration)) continue;
        if (std::optional<ExecutionPlan> plan = build_plan(graph, configuration)) return plan;
      }
    }
    return std::nullopt;
  }

  /// Engine configurations, the most promising first.
  std::vector<Descriptor> suggestions(const Descriptor& graph, cudnnBackendHeurMode_t mode) const {
    Descriptor heuristic(cudnn_, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode);
    if (!heuristic.try_finalize()) return {};
    const auto read = [&](std::vector<cudnnBackendDescriptor_t>& into) {
      return heuristic.read(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                            into.data(), into.size());
    };
    std::vector<Descriptor> configurations;
    std::vector<cudnnBackendDescriptor_t> handles;
    for (size_t left = read(handles); left > 0; --left) {
      handles.push_back(
          configurations.emplace_back(cudnn_, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).get());
    }
    const auto filled = static_cast<ptrdiff_t>(std::min(read(handles), handles.size()));
    configurations.erase(configurations.begin() + filled, configurations.end());
    return configurations;
  }

  bool is_acceptable(const Descriptor& configuration) const {
    const Descriptor engine(cudnn_, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    cudnnBackendDescriptor_t handle = engine.get();
    configuration.read(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, &handle, 1);
    // Integers, since a later cuDNN may have notes that this enum lacks.
    std::vector<int> notes(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
    notes.resize(
        std::min(notes.size(), engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                           CUDNN_TYPE_NUMERICAL_NOTE, notes.data(), notes.size())));
    return std::none_of(notes.begin(), notes.end(), [&](int note) {
      return note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
             (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && !settings_.tf32_convolutions) ||
             (note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC && settings_.is_deterministic);
    });
  }

  std::optional<ExecutionPlan> build_plan(const Descriptor& graph,
                                          const Descriptor& configuration) const {
    Descriptor plan(cudnn_, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.keep(graph)
        .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)
        .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, &handle_);
    if (!plan.try_finalize()) return std::nullopt;
    int64_t workspace = 0;
    plan.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, &workspace, 1);
    if (workspace > kWorkspaceLimit) return std::nullopt;
    return ExecutionPlan{plan, static_cast<size_t>(workspace)};
  }

  const Cudnn& cudnn_;
  const Queue& queue_;
  Settings settings_;
  cudnnHandle_t handle_ = nullptr;
  std::map<Shape, std::optional<ExecutionPlan>> plans_;
};

}  // namespace

std::unique_ptr<Convolutions> Convolutions::start(const Cudnn& cudnn, const Queue& queue,
                                                  const Settings& settings) {
  try {
    return std::make_unique<CudnnConvolutions>(cudnn, queue, settings);
  } catch (const Error& error) {
    host::warn(text("cuDNN did not start, so convolutions will be slower. ", error.what()));
    return nullptr;
  }
}
#else
std::unique_ptr<Convolutions> Convolutions::start(const Cudnn& /*cudnn*/, const Queue& /*queue*/,
                                                  const Settings& /*settings*/) {
  return nullptr;
}
#endif

}  // namespace mx::gpu::cuda
