#pragma once

namespace mx::gpu::kernels {

/// For int64, which no vendor's library multiplies. A thread has one element of the result.
inline constexpr char kIntegerProduct[] = R"(
  const Index i = POSITION;
  if (i >= p.count) return;
  Index matrix = i;
  const Index column = peel(&matrix, p.n);
  const Index row = peel(&matrix, p.m);
  const Index left = matrix * p.m.value * p.k + row * p.a_row;
  const Index right = matrix * p.k * p.n.value + column * p.b_column;
  uint64 sum = 0;
  for (Index j = 0; j < p.k; ++j) sum += a[left + j * p.a_column] * b[right + j * p.b_row];
  y[i] = sum;
)";

/// For bfloat16 where no library multiplies it. A work-group has a tile of the result, and each of
/// its threads has 2 by 2 elements.
inline constexpr char kTiledProduct[] = R"(
#define HALF (TILE / 2)
  SHARED float left[TILE][TILE + 1];
  SHARED float right[TILE][TILE + 1];
  Index matrix = (Index)GROUP;
  const Index column0 = peel(&matrix, p.column_tiles) * TILE;
  const Index row0 = peel(&matrix, p.row_tiles) * TILE;
  const int u = THREAD / HALF, v = THREAD % HALF;
  float s00 = 0.0f, s01 = 0.0f, s10 = 0.0f, s11 = 0.0f;
  for (Index depth0 = 0; depth0 < p.k; depth0 += TILE) {
    // Neighbouring threads read neighbouring elements, whichever way a matrix is stored.
    for (int cell = THREAD; cell < TILE * TILE; cell += GROUP_SIZE) {
      const int slow = cell / TILE, fast = cell % TILE;
      const int r = p.a_depth == 1 ? slow : fast, d = p.a_depth == 1 ? fast : slow;
      const int c = p.b_depth == 1 ? slow : fast, e = p.b_depth == 1 ? fast : slow;
      left[d][r] = row0 + r < p.m && depth0 + d < p.k
          ? read_a(matrix * p.a_matrix + (row0 + r) * p.a_row + (depth0 + d) * p.a_depth) : 0.0f;
      right[e][c] = column0 + c < p.n && depth0 + e < p.k
          ? read_b(matrix * p.b_matrix + (column0 + c) * p.b_column + (depth0 + e) * p.b_depth)
          : 0.0f;
    }
    BARRIER();
    UNROLL for (int d = 0; d < TILE; ++d) {
      s00 += left[d][u] * right[d][v];
      s01 += left[d][u] * right[d][v + HALF];
      s10 += left[d][u + HALF] * right[d][v];
      s11 += left[d][u + HALF] * right[d][v + HALF];
    }
    BARRIER();
  }
#define PUT(row, column, sum) \
  if (row < p.m && column < p.n) { \
    const Index at = matrix * p.c_matrix + (row) * p.c_row + column; \
    write_y(at, p.accumulates ? read_old(at) + sum : sum); \
  }
  PUT(row0 + u, column0 + v, s00)
  PUT(row0 + u, column0 + v + HALF, s01)
  PUT(row0 + u + HALF, column0 + v, s10)
  PUT(row0 + u + HALF, column0 + v + HALF, s11)
)";

/// Copies [lines, channels] to other counts of both, with zeros for new ones.
inline constexpr char kResize[] = R"(
  FOR_ITEMS(k) {
    const Index i = ITEM_POSITION(k);
    Index line = i;
    const Index channel = peel(&line, p.to_channels);
    const bool is_inside = line < p.from_lines && channel < p.from_channels;
    if (i < p.count) write_y(i, is_inside ? read_x(line * p.from_channels + channel) : 0.0f);
  }
)";

}  // namespace mx::gpu::kernels
