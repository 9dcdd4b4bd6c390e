#pragma once

// Fills the table of product_routines.h. Include it only inside a target region.

#include "backend/cpu/simd/product_dots.h"
#include "backend/cpu/simd/product_packing.h"
#include "backend/cpu/simd/product_tiles.h"

namespace mx::cpu::MX_ISA {

inline void pack_transposed(const MatrixCopy& copy) { transpose_matrix(copy, true); }
inline void transpose_exactly(const MatrixCopy& copy) { transpose_matrix(copy, false); }

inline void deposit_sums(const float* sums, int64_t m, int64_t n, const Destination& to) {
  const Destination c = to;
  for (int64_t i = 0; i < m; ++i) {
    float* row = c.data + c.rows[i];
    for (int64_t j = 0; j < n; j += kLanes) {
      deliver(c, row + j, load_up_to(sums + i * n + j, n - j) + load_bias(c, j, n - j), n - j);
    }
  }
}

inline void activate_in_place(Fn fn, float* data, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vec x = load_up_to(data + i, count - i);
    store_up_to(data + i, fn == Fn::tanh ? tanh(x) : sigmoid(x), count - i);
  }
}

// NOLINTNEXTLINE(misc-definitions-in-headers): one source file includes this for each namespace.
const ProductRoutines& product_routines() {
  static constexpr ProductRoutines kRoutines{
      kLanes,           kShortLanes,     int64_t{kPanelVectors} * kLanes,
      multiply_panel<>, multiply_dots,   deposit_sums,
      pack_rows,        pack_transposed, transpose_exactly,
      activate_in_place};
  return kRoutines;
}

}  // namespace mx::cpu::MX_ISA
