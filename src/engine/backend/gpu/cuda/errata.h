#pragma once

#include <cstdint>

#include "backend/gpu/cuda/system.h"
#include "runtime/primitives.h"

namespace mx::gpu::cuda {

/// Whether this one of cuDNN's engines is known to crash or to give wrong results here. A trial
/// cannot find that out, since a crash on the card ends its use for the whole process.
bool is_faulty(int64_t engine, const Convolution& convolution, const Card& card);

}  // namespace mx::gpu::cuda
