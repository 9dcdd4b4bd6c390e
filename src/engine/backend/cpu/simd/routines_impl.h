#pragma once

#include "backend/cpu/simd/map_loops.h"
#include "backend/cpu/simd/pool_loops.h"
#include "backend/cpu/simd/random_loops.h"
#include "backend/cpu/simd/reduce_loops.h"
#include "backend/cpu/simd/softmax_loops.h"
#include "backend/cpu/simd/transpose_loops.h"

namespace mx::cpu::MX_ISA {

// NOLINTNEXTLINE(misc-definitions-in-headers): one source file for each namespace includes this.
const Routines& routines() {
  static constexpr Routines kRoutines = {
      kLanes,          map_loop,  copy_rows,          fill_rows,     reducer,      softmax_rows,
      softmax_columns, pool_loop, pool_gradient_loop, sample<false>, sample<true>, transpose};
  return kRoutines;
}

}  // namespace mx::cpu::MX_ISA
