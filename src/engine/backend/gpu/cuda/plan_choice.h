#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/gpu/cuda/plan_trial.h"
#include "backend/gpu/cuda/settings.h"
#include "backend/gpu/cuda/system.h"
#include "backend/gpu/disk_cache.h"

#if MXNET_USE_CUDNN
namespace mx::gpu::cuda {

/// All that a convolution's plan depends on besides the card, in words.
std::string convolution_name(const Convolution& convolution, DType dtype);

/// Times cuDNN's best few plans for a convolution, and keeps the winner's name on disk.
///
/// Plans differ in how they round, and timings differ between runs. So for a seed to repeat a run
/// whatever the cache holds, a plan may replace the first that works only if it gives the same
/// bits.
class PlanChooser {
 public:
  PlanChooser(const Cudnn& cudnn, cudnnHandle_t handle, const Queue& queue, const Card& card,
              const Settings& settings, DiskCache cache);

  /// Throws ErrorKind::kUnsupported, with the reason, if cuDNN has no plan that works.
  ExecutionPlan choose(const Convolution& convolution, DType dtype);

 private:
  struct Contestant {
    ExecutionPlan plan;
    std::string name;
    float milliseconds = 0;
  };

  std::vector<Candidate> allowed(const PlanSource& source, const Convolution& convolution,
                                 DType dtype, cudnnBackendHeurMode_t mode) const;
  const Contestant& winner(std::vector<Contestant>& contestants, const PlanTrial& trial,
                           DType dtype) const;

  const Cudnn& cudnn_;
  cudnnHandle_t handle_;
  const Queue& queue_;
  Card card_;
  Settings settings_;
  DiskCache cache_;
  Stopwatch stopwatch_;
};

}  // namespace mx::gpu::cuda
#endif
