#pragma once

#include <cstdint>

#include "backend/cpu/multiplier.h"
#include "backend/cpu/simd/winograd_routines.h"
#include "runtime/primitives.h"

namespace mx::cpu {

/// The input or the output of a two-dimensional Window, cut into the patches that Winograd's tiles
/// cover. Tiles are numbered through the whole batch, and both sides have the same ones.
class TiledImages {
 public:
  enum class Side { kInput, kOutput };
  TiledImages(const Window& window, Side side, int64_t channels);

  int64_t channels() const { return channels_; }
  int64_t row_floats() const { return width_ * channels_; }
  int64_t tiles_in_image() const { return tile_rows_ * tile_columns_; }

  void locate(Span tiles, Patch* patches) const;

  /// The floats of the rows that these tiles are the first to touch.
  Span first_touched_by(Span tiles) const { return {frontier(tiles.begin), frontier(tiles.end)}; }

 private:
  int64_t frontier(int64_t tile) const;
  uint32_t inside(int64_t first, int64_t extent) const;

  int64_t channels_;
  int64_t height_;
  int64_t width_;
  int64_t top_;
  int64_t left_;
  /// From one patch to the next, and across one.
  int step_;
  int side_;
  int64_t tile_rows_;
  int64_t tile_columns_;
};

}  // namespace mx::cpu
