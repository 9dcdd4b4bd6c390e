#pragma once

#include <cstdint>

#include "backend/cpu/simd/product_routines.h"

namespace mx::cpu {

/// A transformed tile is this many points on each side, whatever the size of the filter.
constexpr int kTileSide = 6;
constexpr int kTilePoints = kTileSide * kTileSide;

/// A matrix for each point of a tile. Its columns are in blocks of one vector, so that the products
/// find every element of a step at a constant distance from one pointer: element (i, j) of a point
/// is data[point * point_stride + j / lanes * block_stride + i * lanes + j % lanes].
struct PointMatrices {
  float* data = nullptr;
  int64_t point_stride = 0;
  int64_t block_stride = 0;
};

/// A square of pixels, which may overhang its image.
struct Patch {
  /// Of its first pixel, in floats.
  int64_t offset = 0;
  /// Bit i is set if that row or column is inside the image.
  uint32_t rows = 0;
  uint32_t columns = 0;
  /// How many of the first rows and columns it shares with earlier patches, and so adds to.
  int shared_rows = 0;
  int shared_columns = 0;
};

/// Patch i of channels-last images, and row i of the matrices, with a column for each channel.
struct PatchTransfer {
  float* images = nullptr;
  int64_t row_stride = 0;
  int64_t pixel_stride = 0;
  int64_t channels = 0;
  const Patch* patches = nullptr;
  int64_t count = 0;
  PointMatrices points;
  /// For writing to the images. The bias may be null.
  const float* bias = nullptr;
  bool relu = false;
};

/// The filter at weights[i * row_stride + j * column_stride], and element (i, j) of the matrices.
struct FilterTransfer {
  float* weights = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  PointMatrices points;
};

/// c [m, n] = a [m, k] times b [k, n], for every point.
struct PointProduct {
  PointMatrices a;
  PointMatrices b;
  PointMatrices c;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  bool accumulate = false;
  /// The transforms would wait for memory, so their next images are fetched meanwhile.
  Lookahead lookahead;
};

/// The product of groups of tiles with one vector of 3 x 3 filters, which are transformed as they
/// are used. A group's points are [block of channels, point, tile, lane].
struct GroupProduct {
  const float* inputs = nullptr;
  int64_t groups = 0;
  int64_t depth = 0;
  /// As [depth, tap, lane]. What follows them is fetched ahead.
  const float* filters = nullptr;
  /// One block for each group.
  float* outputs = nullptr;
};

/// A linear map from an operand to the points, and its transpose.
template <class Transfer>
struct PointTransform {
  void (*spread)(const Transfer& transfer);
  void (*collect)(const Transfer& transfer);
};

struct WinogradTransforms {
  PointTransform<PatchTransfer> inputs;
  PointTransform<PatchTransfer> outputs;
  PointTransform<FilterTransfer> filters;
};

struct WinogradRoutines {
  int64_t lanes;
  WinogradTransforms three_by_three;
  WinogradTransforms five_by_five;
  void (*multiply)(const PointProduct& product);
  /// Where `a` is stored as [k, m].
  void (*multiply_transposed)(const PointProduct& product);
  /// The tiles whose sums stay in the registers, and the passes that a row of points then takes.
  int64_t group_tiles;
  int64_t row_passes;
  void (*multiply_groups)(const GroupProduct& product);
};

MX_DISPATCH(WinogradRoutines, winograd_routines)

}  // namespace mx::cpu
