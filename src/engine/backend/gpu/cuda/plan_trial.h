#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "backend/gpu/cuda/plans.h"
#include "backend/gpu/cuda/queue.h"

#if MXNET_USE_CUDNN
namespace mx::gpu::cuda {

/// Times the work on a queue by the card's own clock.
class Stopwatch {
 public:
  explicit Stopwatch(const Queue& queue);
  float milliseconds(FunctionRef<void()> launches) const;

 private:
  const Queue& queue_;
  std::array<CUevent, 2> marks_{};
};

/// Runs the plans of one convolution on random operands, in memory of its own.
class PlanTrial {
 public:
  /// The operands' sizes, in the order of kTensorIds.
  PlanTrial(const Queue& queue, const std::array<size_t, 3>& bytes, DType dtype);

  /// Makes room for a plan, as the other calls need. False if the card has none.
  bool make_room(const ExecutionPlan& plan);

  /// Queues a run.
  void run(const ExecutionPlan& plan) const;
  /// Runs the plan once, and tells why cuDNN refused to, if it did.
  std::optional<std::string> failure_of(const ExecutionPlan& plan) const;
  /// The bytes of its output.
  std::vector<char> result_of(const ExecutionPlan& plan) const;

 private:
  void fill_randomly(size_t operand) const;

  const Queue& queue_;
  std::array<size_t, 3> bytes_;
  DType dtype_;
  /// As ExecutionPlan::Pointers.
  std::array<Queue::Buffer, 4> buffers_;
  size_t workspace_bytes_ = 0;
};

}  // namespace mx::gpu::cuda
#endif
