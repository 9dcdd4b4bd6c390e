#pragma once

#include <cstdint>
#include <vector>

#include "backend/cpu/multiplier.h"
#include "runtime/primitives.h"

namespace mx::cpu {

/// The input of a Window, with so many zeros around each image that no window overhangs. A tap is
/// then at one fixed offset from the start of every window. Only the part that a task is about to
/// use is ever copied, so it is still in the cache when it is read.
///
/// Windows are numbered through the whole batch, and offsets count floats.
class PaddedImages {
 public:
  PaddedImages(const Window& window, int64_t channels);

  /// False if the images serve as they are.
  bool has_padding() const { return padded_ != window_.input; }
  int64_t image_floats() const { return volume(padded_) * channels_; }

  /// The windows to handle together: enough to repay packing the weights and copying the margin
  /// that
  /// they share with the next ones, but otherwise few enough for the cache.
  int64_t windows_at_once(int64_t out_channels) const;

  /// From the start of a window to each of its taps.
  std::vector<int64_t> tap_offsets() const;

  /// Lists where each window starts, from the start of the first, which it returns.
  int64_t locate(Span windows, int64_t* offsets) const;

  /// The room that view() needs for any run of up to `count` windows.
  int64_t view_floats(int64_t count) const;

  /// The start of the first window: in `images`, or in a padded copy made in `scratch`.
  const float* view(const float* images, Span windows, float* scratch) const;

  /// Roughly the part of the images that these windows read.
  Lookahead::Range source_of(const float* images, Span windows) const;

  /// Copies whole images out of their padding.
  void crop(const float* padded, int64_t count, float* images) const;

 private:
  /// In pixels, from the start of the padded batch.
  int64_t start_of(int64_t window) const;
  int64_t pixel_at(int64_t depth, int64_t row, int64_t column) const {
    return (depth * padded_[1] + row) * padded_[2] + column;
  }

  Window window_;
  int64_t channels_;
  Window::Extents padded_{};
  /// Pixels from a window's first tap to just past its last.
  int64_t reach_ = 0;
};

}  // namespace mx::cpu
