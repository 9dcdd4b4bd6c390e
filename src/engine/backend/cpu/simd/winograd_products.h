#pragma once

// The microkernel for PointMatrices. Its products are too shallow to repay the tables of offsets
// that product_tiles.h follows. Include it only inside a target region.

#include "backend/cpu/simd/product_tiles.h"

namespace mx::cpu::MX_ISA {

/// Computes kVectors blocks of columns from `row` on, with ever lower tiles for the rows left over.
template <bool kTransposed, int kVectors, int kRows>
__attribute__((noinline)) void multiply_point_tiles(const PointProduct& p, const float* a_data,
                                                    const float* b_data, float* c_data,
                                                    int64_t row) {
  constexpr int64_t kRowStep = kTransposed ? 1 : kLanes;
  constexpr int64_t kDepthStep = kTransposed ? kLanes : 1;
  // Copies, which the stores cannot alias.
  const int64_t b_stride = p.b.block_stride;
  const int64_t c_stride = p.c.block_stride;
  const int64_t run = kTransposed ? p.k : kLanes;
  for (; row + kRows <= p.m; row += kRows) {
    float* c = c_data + row * kLanes;
    Vec sums[kRows][kVectors];
    MX_UNROLLED for (int64_t r = 0; r < kRows; ++r) {
      MX_UNROLLED for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = kTransposed && p.accumulate ? load(c + v * c_stride + r * kLanes) : Vec{};
      }
    }
    const float* block =
        a_data + (kTransposed ? row / kLanes * p.a.block_stride + row % kLanes : row * kLanes);
    const float* b = b_data;
    for (int64_t left = p.k; left > 0; left -= run, block += p.a.block_stride) {
      const float* const end = b + std::min(run, left) * kLanes;
      for (const float* a = block; b != end; a += kDepthStep, b += kLanes) {
        MX_UNROLLED for (int r = 0; r < kRows; ++r) {
          const Vec factor = broadcast(a[r * kRowStep]);
          MX_UNROLLED for (int v = 0; v < kVectors; ++v) {
            sums[r][v] = multiply_add(factor, load(b + v * b_stride), sums[r][v]);
          }
        }
      }
    }
    MX_UNROLLED for (int64_t r = 0; r < kRows; ++r) {
      MX_UNROLLED for (int v = 0; v < kVectors; ++v) {
        store(c + v * c_stride + r * kLanes, sums[r][v]);
      }
    }
  }
  if constexpr (kRows > 1) {
    if (row < p.m)
      multiply_point_tiles<kTransposed, kVectors, (kRows > 4 ? 4 : kRows / 2)>(p, a_data, b_data,
                                                                               c_data, row);
  }
}

/// Computes the last `n` columns, with ever narrower tiles for those left over.
template <bool kTransposed, int kVectors = kPanelVectors>
MX_INLINE void multiply_point(const PointProduct& p, const float* a, const float* b, float* c,
                              int64_t n) {
  // The rows of a transposed tile are lanes of one block, so their number divides the lanes.
  constexpr int kRows =
      kTransposed ? std::min(kLanes, tile_rows(kVectors) / 4 * 4) : tile_rows(kVectors);
  for (; n > int64_t{kVectors - 1} * kLanes; n -= int64_t{kVectors} * kLanes) {
    multiply_point_tiles<kTransposed, kVectors, kRows>(p, a, b, c, 0);
    b += kVectors * p.b.block_stride;
    c += kVectors * p.c.block_stride;
  }
  if constexpr (kVectors > 1) multiply_point<kTransposed, kVectors - 1>(p, a, b, c, n);
}

template <bool kTransposed>
void multiply_points(const PointProduct& p) {
  for (int64_t point = 0; point < kTilePoints; ++point) {
    for (const Lookahead::Range& range : p.lookahead.ranges) {
      const int64_t lines = (range.end - range.begin) / kLineFloats;
      for (int64_t i = lines * point / kTilePoints; i < lines * (point + 1) / kTilePoints; ++i) {
        __builtin_prefetch(range.begin + i * kLineFloats, 0, 2);
      }
    }
    multiply_point<kTransposed>(p, p.a.data + point * p.a.point_stride,
                                p.b.data + point * p.b.point_stride,
                                p.c.data + point * p.c.point_stride, p.n);
  }
}

}  // namespace mx::cpu::MX_ISA
