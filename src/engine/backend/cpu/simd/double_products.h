#pragma once

// Products that read b in place, once, for an a of few rows. Memory sets their speed.

#include "backend/cpu/simd/double_vector.h"

namespace mx::cpu::MX_ISA::doubles {

/// The rows of a in the tallest tile, which has four vectors of sums for each.
constexpr int kTallest = kRegisters / 8;

/// Adds evenly spaced terms to the tile of c at (row, column). A tile of one vector may overhang b.
template <int kRows, int kVectors>
MX_INLINE void add_scaled_tile(const DoubleProduct& p, int64_t row, int64_t column, int64_t first,
                               int64_t spacing) {
  double* c = p.c + row * p.c_stride + column;
  Vec sums[kRows * kVectors];
  MX_UNROLLED
  for (int t = 0; t < kRows * kVectors; ++t) {
    sums[t] = load(c + t / kVectors * p.c_stride + t % kVectors * kLanes);
  }
  for (int64_t term = first; term < p.k; term += spacing) {
    const double* a = p.a + row * p.a_row_step + term * p.a_column_step;
    const double* b = p.b + term * p.b_stride + column;
    MX_UNROLLED
    for (int t = 0; t < kRows * kVectors; ++t) {
      const Vec x = kVectors == 1 ? load_up_to(b, p.n - column) : load(b + t % kVectors * kLanes);
      sums[t] = multiply_add(broadcast(a[t / kVectors * p.a_row_step]), x, sums[t]);
    }
  }
  MX_UNROLLED
  for (int t = 0; t < kRows * kVectors; ++t) {
    store(c + t / kVectors * p.c_stride + t % kVectors * kLanes, sums[t]);
  }
}

template <int kRows>
void add_scaled_band(const DoubleProduct& product, int64_t row, int64_t first, int64_t spacing) {
  // The compiler knows that stores to c leave a copy alone.
  const DoubleProduct p = product;
  int64_t column = 0;
  for (; column + 4 * kLanes <= p.n; column += 4 * kLanes) {
    add_scaled_tile<kRows, 4>(p, row, column, first, spacing);
  }
  for (; column < p.n; column += kLanes) add_scaled_tile<kRows, 1>(p, row, column, first, spacing);
}

inline void add_scaled_rows(const DoubleProduct& p) {
  const int64_t spacing = rows_per_stream(p.k, p.b_stride);
  for (int64_t first = 0; first < spacing; ++first) {
    int64_t row = 0;
    for (; row + kTallest <= p.m; row += kTallest)
      add_scaled_band<kTallest>(p, row, first, spacing);
    for (; row + 2 <= p.m; row += 2) add_scaled_band<2>(p, row, first, spacing);
    if (row < p.m) add_scaled_band<1>(p, row, first, spacing);
  }
}

/// Adds the next `count` terms, at most a vector of them, of each dot product in a tile.
template <int kRows, int kColumns>
MX_INLINE void add_dot_terms(Vec (&sums)[kRows * kColumns], const DoubleProduct& p, const double* a,
                             const double* b, int64_t spacing, int64_t count) {
  Vec columns[kColumns];
  MX_UNROLLED
  for (int j = 0; j < kColumns; ++j) columns[j] = load_up_to(b + j * spacing * p.b_stride, count);
  MX_UNROLLED
  for (int i = 0; i < kRows; ++i) {
    const Vec x = load_up_to(a + i * p.a_row_step, count);
    MX_UNROLLED
    for (int j = 0; j < kColumns; ++j) {
      sums[i * kColumns + j] = multiply_add(x, columns[j], sums[i * kColumns + j]);
    }
  }
}

template <int kRows, int kColumns>
MX_INLINE void add_dot_tile(const DoubleProduct& p, int64_t row, int64_t column, int64_t spacing) {
  const double* a = p.a + row * p.a_row_step;
  const double* b = p.b + column * p.b_stride;
  Vec sums[kRows * kColumns];
  MX_UNROLLED
  for (int t = 0; t < kRows * kColumns; ++t) sums[t] = Vec{};
  const int64_t whole = p.k / kLanes * kLanes;
  for (int64_t term = 0; term < whole; term += kLanes) {
    add_dot_terms<kRows, kColumns>(sums, p, a + term, b + term, spacing, kLanes);
  }
  if (whole < p.k)
    add_dot_terms<kRows, kColumns>(sums, p, a + whole, b + whole, spacing, p.k % kLanes);
  MX_UNROLLED
  for (int t = 0; t < kRows * kColumns; ++t) {
    p.c[(row + t / kColumns) * p.c_stride + column + t % kColumns * spacing] +=
        sum_of_lanes(sums[t]);
  }
}

/// Takes as many columns from `begin` on as fill whole tiles, and returns where it stopped.
template <int kColumns>
int64_t add_dot_columns(const DoubleProduct& p, int64_t begin) {
  const int64_t spacing = (p.n - begin) / kColumns;
  for (int64_t column = begin; column < begin + spacing; ++column) {
    int64_t row = 0;
    if constexpr (kColumns <= 4) {
      for (; row + kTallest <= p.m; row += kTallest) {
        add_dot_tile<kTallest, kColumns>(p, row, column, spacing);
      }
    }
    for (; row < p.m; ++row) add_dot_tile<1, kColumns>(p, row, column, spacing);
  }
  return begin + spacing * kColumns;
}

inline void add_dots(const DoubleProduct& p) {
  // Tiles of one row leave registers for more columns.
  int64_t done = p.m < kTallest ? add_dot_columns<kStreams>(p, 0) : 0;
  done = add_dot_columns<4>(p, done);
  add_dot_columns<1>(p, done);
}

}  // namespace mx::cpu::MX_ISA::doubles
