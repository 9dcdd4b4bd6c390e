#pragma once

#include "backend/cpu/simd/lanes.h"

namespace mx::cpu::MX_ISA {

MX_INLINE void transpose_tile(float* to, int64_t to_stride, const float* from,
                              int64_t from_stride) {
  Vec square[kLanes];
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) square[i] = load(from + i * from_stride);
  interleave(square);
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) store(to + i * to_stride, square[i]);
}

inline void transpose(float* to, int64_t to_stride, const float* from, int64_t from_stride,
                      int64_t rows, int64_t columns) {
  // The last tile in each direction steps back to end at the edge.
  for (int64_t column = 0; column < columns; column += kLanes) {
    const int64_t c = std::min(column, columns - kLanes);
    for (int64_t row = 0; row < rows; row += kLanes) {
      const int64_t r = std::min(row, rows - kLanes);
      transpose_tile(to + c * to_stride + r, to_stride, from + r * from_stride + c, from_stride);
    }
  }
}

}  // namespace mx::cpu::MX_ISA
