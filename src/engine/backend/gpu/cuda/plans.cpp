#include "backend/gpu/cuda/plans.h"

#include <algorithm>

#include "base/text.h"

#if MXNET_USE_CUDNN
namespace mx::gpu::cuda {
namespace {

constexpr int64_t kWorkspaceLimit = int64_t{1} << 30;

}  // namespace

Descriptor ExecutionPlan::pack(const Pointers& pointers) const {
  return Descriptor(*cudnn, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, kTensorIds.data(),
           kTensorIds.size())
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers.data(),
           kTensorIds.size())
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, &pointers.back())
      .finalize();
}

void ExecutionPlan::run(const Descriptor& packed) const {
  cudnn->check(cudnn->cudnnBackendExecute(handle, descriptor.get(), packed.get()),
               "cudnnBackendExecute");
}

PlanSource::PlanSource(const Cudnn& cudnn, cudnnHandle_t handle, const Convolution& convolution,
                       DType dtype)
    : cudnn_(cudnn), handle_(handle), graph_(cudnn, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) {
  graph_.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, describe_convolution(cudnn_, convolution, dtype))
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, &handle_)
      .finalize();
}

std::vector<Candidate> PlanSource::candidates(cudnnBackendHeurMode_t mode) const {
  Descriptor heuristic(cudnn_, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph_)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode);
  if (!heuristic.try_finalize()) return {};
  const auto read = [&](std::vector<cudnnBackendDescriptor_t>& into) {
    return heuristic.read(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, into.data(),
                          into.size());
  };
  std::vector<Descriptor> configurations;
  std::vector<cudnnBackendDescriptor_t> handles;
  for (size_t left = read(handles); left > 0; --left) {
    handles.push_back(
        configurations.emplace_back(cudnn_, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).get());
  }
  std::vector<Candidate> all;
  for (size_t i = 0, filled = std::min(read(handles), handles.size()); i < filled; ++i) {
    all.push_back(describe(configurations[i], text(static_cast<int>(mode), ".", i)));
  }
  return all;
}

Candidate PlanSource::describe(const Descriptor& configuration, const std::string& position) const {
  const Descriptor engine(cudnn_, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cudnnBackendDescriptor_t handle = engine.get();
  configuration.read(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, &handle, 1);
  int64_t number = 0;
  engine.read(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, &number, 1);
  std::vector<int> notes(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  notes.resize(
      std::min(notes.size(), engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                         CUDNN_TYPE_NUMERICAL_NOTE, notes.data(), notes.size())));
  return {configuration, number, notes, text("engine ", number, " at ", position)};
}

std::optional<ExecutionPlan> PlanSource::build(const Candidate& candidate) const {
  Descriptor plan(cudnn_, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.keep(graph_)
      .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, candidate.configuration)
      .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, &handle_);
  if (!plan.try_finalize()) return std::nullopt;
  int64_t workspace = 0;
  plan.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, &workspace, 1);
  if (workspace > kWorkspaceLimit) return std::nullopt;
  return ExecutionPlan{&cudnn_, handle_, plan, static_cast<size_t>(workspace)};
}

}  // namespace mx::gpu::cuda
#endif
