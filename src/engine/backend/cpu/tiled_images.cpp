#include "backend/cpu/tiled_images.h"

#include <algorithm>

namespace mx::cpu {

TiledImages::TiledImages(const Window& window, Side side, int64_t channels)
    : channels_(channels),
      height_(side == Side::kInput ? window.input[1] : window.output[1]),
      width_(side == Side::kInput ? window.input[2] : window.output[2]),
      top_(side == Side::kInput ? -window.pad[1] : 0),
      left_(side == Side::kInput ? -window.pad[2] : 0),
      step_(kTileSide + 1 - static_cast<int>(window.kernel[1])),
      side_(side == Side::kInput ? kTileSide : step_),
      tile_rows_(ceil_div(window.output[1], step_)),
      tile_columns_(ceil_div(window.output[2], step_)) {}

uint32_t TiledImages::inside(int64_t first, int64_t extent) const {
  const auto below = [&](int64_t limit) {
    return (1U << std::clamp<int64_t>(limit - first, 0, side_)) - 1;
  };
  return below(extent) & ~below(0);
}

void TiledImages::locate(Span tiles, Patch* patches) const {
  for (int64_t tile = tiles.begin; tile < tiles.end;) {
    const int64_t line = tile / tile_columns_;
    const int64_t row = line % tile_rows_;
    const int64_t y = top_ + row * step_;
    const int64_t start = (line / tile_rows_ * height_ + y) * row_floats();
    for (int64_t column = tile % tile_columns_; column < tile_columns_ && tile < tiles.end;
         ++column, ++tile) {
      const int64_t x = left_ + column * step_;
      *patches++ = {start + x * channels_, inside(y, height_), inside(x, width_),
                    row > 0 ? side_ - step_ : 0, column > 0 ? side_ - step_ : 0};
    }
  }
}

int64_t TiledImages::frontier(int64_t tile) const {
  const int64_t line = ceil_div(tile, tile_columns_);
  const int64_t row = line % tile_rows_;
  const int64_t y =
      row == 0 ? 0 : std::clamp<int64_t>(top_ + (row - 1) * step_ + side_, 0, height_);
  return (line / tile_rows_ * height_ + y) * row_floats();
}

}  // namespace mx::cpu
