#pragma once

namespace mx::gpu::kernels {

/// Axes are listed fastest first, and only the first p.rank of MAX_RANK count.
inline constexpr char kRearrangeFunctions[] = R"(
#define LOCATE(position, from, to) \
  UNROLL for (int d = 0; d < MAX_RANK; ++d) { \
    if (d < p.rank) { \
      const Index coordinate = peel(&position, p.extents[d]); \
      from += coordinate * p.from_strides[d]; \
      to += coordinate * p.to_strides[d]; \
    } \
  }
)";

inline constexpr char kCopy[] = R"(
  Element values[ITEMS];
  Index targets[ITEMS];
  FOR_ITEMS(k) {
    Index i = ITEM_POSITION(k), from = 0, to = 0;
    if (i < p.count) {
      LOCATE(i, from, to)
      values[k] = x[from];
      targets[k] = to;
    }
  }
  FOR_ITEMS(k) if (ITEM_POSITION(k) < p.count) y[targets[k]] = values[k];
)";

/// A work-group moves a tile, reading along its rows and writing along its columns, so that both
/// are coalesced. The padding keeps a column out of a single bank.
inline constexpr char kTranspose[] = R"(
  SHARED Element tile[TILE][TILE + 1];
  Index group = (Index)GROUP, from = 0, to = 0;
  const Index column0 = peel(&group, p.column_tiles) * TILE;
  const Index row0 = peel(&group, p.row_tiles) * TILE;
  LOCATE(group, from, to)
  const int lane = THREAD % TILE;
  UNROLL for (int k = 0; k < TILE; k += GROUP_SIZE / TILE) {
    const int row = k + THREAD / TILE;
    if (row0 + row < p.rows && column0 + lane < p.columns) {
      tile[row][lane] = x[from + (row0 + row) * p.row_stride + column0 + lane];
    }
  }
  BARRIER();
  UNROLL for (int k = 0; k < TILE; k += GROUP_SIZE / TILE) {
    const int column = k + THREAD / TILE;
    if (column0 + column < p.columns && row0 + lane < p.rows) {
      y[to + (column0 + column) * p.column_stride + row0 + lane] = tile[lane][column];
    }
  }
)";

}  // namespace mx::gpu::kernels
