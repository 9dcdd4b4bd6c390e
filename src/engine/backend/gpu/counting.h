#pragma once

#include "runtime/device.h"
#include "runtime/primitives.h"

namespace mx::gpu {

/// Plans kernels as a CUDA card with cuDNN would, but compiles nothing and has no memory. It needs
/// no card, and is only for rewriting a computation and counting its work.
Device& counting_device();

struct KernelCounts {
  /// A call of cuBLAS or cuDNN counts as one, as does clearing memory.
  int64_t launches = 0;
  /// Of its operands, or for a convolution, of the copies that are made around it.
  double bytes_outside_convolutions = 0;
};

KernelCounts count_work(const KernelSpec& spec);

}  // namespace mx::gpu
