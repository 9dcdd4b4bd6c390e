#pragma once

// Fills the table of winograd_routines.h. Include it only inside a target region.

#include "backend/cpu/simd/winograd_groups.h"
#include "backend/cpu/simd/winograd_products.h"
#include "backend/cpu/simd/winograd_transforms.h"

namespace mx::cpu::MX_ISA {

template <int kFilterSide>
constexpr WinogradTransforms winograd_transforms() {
  using Outputs = Evaluation<kTileSide + 1 - kFilterSide, false>;
  return {{transfer_patches<Interpolation, false>, transfer_patches<Interpolation, true>},
          {transfer_patches<Outputs, false>, transfer_patches<Outputs, true>},
          {transfer_filters<kFilterSide, false>, transfer_filters<kFilterSide, true>}};
}

// NOLINTNEXTLINE(misc-definitions-in-headers): one source file includes this for each namespace.
const WinogradRoutines& winograd_routines() {
  static constexpr WinogradRoutines kRoutines{kLanes,
                                              winograd_transforms<3>(),
                                              winograd_transforms<5>(),
                                              multiply_points<false>,
                                              multiply_points<true>,
                                              kGroupTiles,
                                              kTileSide / groups::kSpan,
                                              multiply_groups};
  return kRoutines;
}

}  // namespace mx::cpu::MX_ISA
