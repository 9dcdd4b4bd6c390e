#pragma once

#include <memory>

#include "backend/gpu/cuda/queue.h"
#include "backend/gpu/cuda/settings.h"
#include "backend/gpu/cuda/system.h"
#include "runtime/primitives.h"

namespace mx::gpu::cuda {

/// Convolutions by cuDNN's graph API. Plans are kept, since choosing one takes a trial and networks
/// repeat their layers.
class Convolutions {
 public:
  virtual ~Convolutions() = default;

  /// Null, after a warning, if cuDNN does not start.
  static std::unique_ptr<Convolutions> start(const Cudnn& cudnn, const Queue& queue,
                                             const Card& card, const Settings& settings,
                                             const DiskCache& cache);

  /// As Runtime::prepare_convolution(). A refusal is counted as a fallback.
  virtual std::unique_ptr<Kernel> prepare(const Convolution& convolution, DType dtype) = 0;
};

}  // namespace mx::gpu::cuda
