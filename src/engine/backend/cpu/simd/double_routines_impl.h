#pragma once

#include "backend/cpu/simd/double_map_loops.h"
#include "backend/cpu/simd/double_products.h"
#include "backend/cpu/simd/double_sums.h"

namespace mx::cpu::MX_ISA {

// NOLINTNEXTLINE(misc-definitions-in-headers): one source file for each namespace includes this.
const DoubleRoutines& double_routines() {
  static constexpr DoubleRoutines kRoutines = {doubles::map_loop, doubles::sum,
                                               doubles::sum_columns, doubles::add_scaled_rows,
                                               doubles::add_dots};
  return kRoutines;
}

}  // namespace mx::cpu::MX_ISA
