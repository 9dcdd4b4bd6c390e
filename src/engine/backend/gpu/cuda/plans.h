#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "backend/gpu/cuda/descriptors.h"

#if MXNET_USE_CUDNN
namespace mx::gpu::cuda {

/// One way for cuDNN to compute one pass of a convolution.
struct ExecutionPlan {
  /// The tensors in the order of kTensorIds, and then the workspace.
  using Pointers = std::array<void*, 4>;

  /// The description of the pointers that run() takes.
  Descriptor pack(const Pointers& pointers) const;
  /// Queues the work.
  void run(const Descriptor& packed) const;

  const Cudnn* cudnn;
  cudnnHandle_t handle;
  Descriptor descriptor;
  size_t workspace_bytes;
};

/// An engine with its knobs set, as cuDNN's heuristics suggest it.
struct Candidate {
  Descriptor configuration;
  /// The engine's number, which NVIDIA's reports of faults use.
  int64_t engine;
  /// Values of cudnnBackendNumericalNote_t. A later cuDNN may have some that this enum lacks.
  std::vector<int> notes;
  /// The same in every process with this card and this cuDNN.
  std::string name;
};

/// What cuDNN offers for one pass of a convolution. Making it throws if cuDNN refuses the pass.
class PlanSource {
 public:
  PlanSource(const Cudnn& cudnn, cudnnHandle_t handle, const Convolution& convolution, DType dtype);

  /// The most promising first.
  std::vector<Candidate> candidates(cudnnBackendHeurMode_t mode) const;
  /// Nothing if the candidate does not support the pass after all, or needs too much workspace.
  std::optional<ExecutionPlan> build(const Candidate& candidate) const;

 private:
  Candidate describe(const Descriptor& configuration, const std::string& position) const;

  const Cudnn& cudnn_;
  cudnnHandle_t handle_;
  Descriptor graph_;
};

}  // namespace mx::gpu::cuda
#endif
