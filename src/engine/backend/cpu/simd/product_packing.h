#pragma once

// Copies that lay a matrix out for the microkernel. Include it only inside a target region.

#include "backend/cpu/simd/product_tiles.h"

namespace mx::cpu::MX_ISA {

inline void pack_rows(const MatrixCopy& matrices) {
  const MatrixCopy copy = matrices;
  for (int64_t i = 0; i < copy.rows; ++i) {
    const float* from = copy.from + i * copy.from_stride;
    float* to = copy.to + i * copy.to_stride;
    for (int64_t j = 0; j < copy.columns; j += kLanes) {
      store(to + j, load_up_to(from + j, copy.columns - j));
    }
  }
}

/// The source of a lane when two rows, `distance` apart, swap their off-diagonal blocks. Neighbours
/// are interleaved instead, which takes one instruction everywhere, but leaves the second and third
/// of every four rows of the finished transpose in each other's place.
constexpr int exchanged_lane(int lane, int distance, bool second) {
  if (distance == 1) return (lane & ~3) + (lane & 2) / 2 + (second ? 2 : 0) + (lane & 1) * kLanes;
  return (lane & ~distance) + (second ? distance : 0) + ((lane & distance) != 0 ? kLanes : 0);
}

constexpr int transposed_row(int row) { return (row & ~3) + (row & 1) * 2 + (row & 2) / 2; }

template <int kDistance, bool kSecond, int... kLane>
MX_INLINE Vec exchange(Vec a, Vec b, std::integer_sequence<int, kLane...> /*lanes*/) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, exchanged_lane(kLane, kDistance, kSecond)...);
#else
  constexpr Ints kSources{exchanged_lane(kLane, kDistance, kSecond)...};
  return __builtin_shuffle(a, b, kSources);
#endif
}

template <int kDistance = 1>
MX_INLINE void transpose_square(Vec* rows) {
  constexpr auto kEachLane = std::make_integer_sequence<int, kLanes>();
  MX_UNROLLED for (int i = 0; i < kLanes; ++i) {
    if ((i & kDistance) != 0) continue;
    const Vec a = rows[i];
    const Vec b = rows[i | kDistance];
    rows[i] = exchange<kDistance, false>(a, b, kEachLane);
    rows[i | kDistance] = exchange<kDistance, true>(a, b, kEachLane);
  }
  if constexpr (kDistance * 2 < kLanes) transpose_square<kDistance * 2>(rows);
}

/// Transposes up to a square of vectors, and writes `width` floats of each resulting row.
MX_INLINE void transpose_block(const MatrixCopy& block, int64_t width) {
  Vec rows[kLanes];
  MX_UNROLLED for (int i = 0; i < kLanes; ++i) {
    rows[i] =
        i < block.rows ? load_up_to(block.from + i * block.from_stride, block.columns) : Vec{};
  }
  transpose_square(rows);
  MX_UNROLLED for (int j = 0; j < kLanes; ++j) {
    if (j < block.columns) {
      store_up_to(block.to + j * block.to_stride, rows[transposed_row(j)], width);
    }
  }
}

inline void transpose_matrix(const MatrixCopy& copy, bool pads) {
  for (int64_t i = 0; i < copy.rows; i += kLanes) {
    const int64_t rows = copy.rows - i;
    const int64_t width = pads ? kLanes : rows;
    for (int64_t j = 0; j < copy.columns; j += kLanes) {
      const float* from = copy.from + i * copy.from_stride + j;
      float* to = copy.to + j * copy.to_stride + i;
      const int64_t columns = copy.columns - j;
      if (rows >= kLanes && columns >= kLanes) {
        transpose_block({from, copy.from_stride, to, copy.to_stride, kLanes, kLanes}, kLanes);
      } else {
        transpose_block({from, copy.from_stride, to, copy.to_stride, rows, columns}, width);
      }
    }
  }
}

}  // namespace mx::cpu::MX_ISA
