#pragma once

#include <memory>

#include "backend/gpu/cuda/queue.h"
#include "backend/gpu/cuda/settings.h"
#include "runtime/primitives.h"

namespace mx::gpu::cuda {

/// Recurrent layers by cuDNN's RNN API.
class Recurrences {
 public:
  virtual ~Recurrences() = default;

  /// Null, after a warning, if cuDNN does not start.
  static std::unique_ptr<Recurrences> start(const Cudnn& cudnn, const Queue& queue,
                                            const Settings& settings);

  /// As Runtime::prepare_recurrent() and Runtime::recurrent_reserve(). A refusal to prepare is
  /// counted as a fallback.
  virtual std::unique_ptr<Kernel> prepare(const Recurrent& layer) = 0;
  virtual int64_t reserve_floats(const Recurrent& layer) = 0;
};

}  // namespace mx::gpu::cuda
