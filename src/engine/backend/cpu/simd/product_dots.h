#pragma once

// A product as dot products of contiguous rows. It packs nothing and fills its lanes however few
// the rows and columns are, but must add up each vector. Include it only inside a target region.

#include "backend/cpu/simd/product_packing.h"

namespace mx::cpu::MX_ISA {

template <int kDistance>
MX_INLINE Vec add_exchanged(Vec a, Vec b) {
  constexpr auto kEachLane = std::make_integer_sequence<int, kLanes>();
  return exchange<kDistance, false>(a, b, kEachLane) + exchange<kDistance, true>(a, b, kEachLane);
}

/// The totals of four vectors, in the first four lanes.
MX_INLINE Vec four_totals(const Vec* v) {
  constexpr auto kEachLane = std::make_integer_sequence<int, kLanes>();
  Vec totals = add_exchanged<2>(add_exchanged<1>(v[0], v[1]), add_exchanged<1>(v[2], v[3]));
  if constexpr (kLanes > 4) totals += swap_lanes<4 % kLanes>(totals, kEachLane);
  if constexpr (kLanes > 8) totals += swap_lanes<8 % kLanes>(totals, kEachLane);
  return totals;
}

template <int kRows>
struct DotTile {
  Vec sums[kRows][kDotColumns]{};

  MX_INLINE void add_products(const float* const* a, const float* const* b, int64_t at,
                              int64_t count) {
    MX_UNROLLED for (int r = 0; r < kRows; ++r) {
      const Vec factor = load_up_to(a[r] + at, count);
      MX_UNROLLED for (int j = 0; j < kDotColumns; ++j) {
        sums[r][j] = multiply_add(factor, load_up_to(b[j] + at, count), sums[r][j]);
      }
    }
  }
};

template <int kRows = kRegisters / 8>
void multiply_dot_tiles(const PanelProduct& p, int64_t b_stride, int64_t column, int64_t row) {
  const Destination c = p.c;
  const int64_t count = std::min<int64_t>(kDotColumns, p.n - column);
  const float* b[kDotColumns];
  MX_UNROLLED for (int64_t j = 0; j < kDotColumns; ++j) {
    b[j] = p.b + (column + std::min(j, count - 1)) * b_stride;
  }
  for (; row + kRows <= p.m; row += kRows) {
    const float* a[kRows];
    MX_UNROLLED for (int r = 0; r < kRows; ++r) a[r] = p.a.data + p.a.rows[row + r];
    DotTile<kRows> tile;
    int64_t at = 0;
    for (; at + kLanes <= p.k; at += kLanes) tile.add_products(a, b, at, kLanes);
    if (at < p.k) tile.add_products(a, b, at, p.k - at);
    const Vec bias = load_bias(c, column, count);
    MX_UNROLLED for (int r = 0; r < kRows; ++r) {
      deliver(c, c.data + c.rows[row + r] + column, four_totals(tile.sums[r]) + bias, count);
    }
  }
  if constexpr (kRows > 1) {
    if (row < p.m) multiply_dot_tiles<1>(p, b_stride, column, row);
  }
}

inline void multiply_dots(const PanelProduct& p, int64_t b_stride) {
  for (int64_t column = 0; column < p.n; column += kDotColumns) {
    multiply_dot_tiles(p, b_stride, column, 0);
  }
}

}  // namespace mx::cpu::MX_ISA
