#pragma once

// The ends of rows, for products. Include it only inside a target region.

#include "backend/cpu/simd/vector.h"

namespace mx::cpu::MX_ISA {

// Masked moves are slow on some processors, so these avoid them for whole vectors.
MX_INLINE Vec load_up_to(const float* from, int64_t count) {
  return count >= kLanes ? load(from) : load_partial(from, count);
}
MX_INLINE void store_up_to(float* to, Vec v, int64_t count) {
  count >= kLanes ? store(to, v) : store_partial(to, v, count);
}

}  // namespace mx::cpu::MX_ISA
