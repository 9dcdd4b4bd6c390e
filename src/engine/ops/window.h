#pragma once

#include <optional>
#include <string>

#include "base/params.h"
#include "ops/tensor.h"

// The geometry that convolution and pooling share.

namespace mx {

struct WindowParams {
  Shape kernel;
  /// Each is empty, for the default, or as long as `kernel`.
  Shape stride;
  Shape dilate;
  Shape pad;
  /// "NCHW", "NHWC" and so on. Channels come before the image's axes unless it says otherwise.
  std::optional<std::string> layout;

  bool is_channels_last() const { return layout && layout->back() == 'C'; }
};

/// How many positions a window takes, when its steps do not end at the image's edge.
enum class Convention {
  kFull,   ///< One more, which overhangs.
  kSame,   ///< One for each step that starts inside the image.
  kValid,  ///< Only those that fit.
};

/// Throws unless `data` is a batch of images with as many axes as the kernel and the layout have.
void check_images(const WindowParams& p, const Shape& data);

Tensor to_channels_last(const WindowParams& p, Tensor data);
Tensor from_channels_last(const WindowParams& p, Tensor images);

/// Throws if the parameters disagree, or the window is larger than the padded image.
Window slide_window(const WindowParams& p, const Shape& channels_last, Convention convention);

/// The channels-last result of `window` over images of `rank` axes in all.
Shape windowed_shape(const Window& window, int rank, int64_t channels);

}  // namespace mx
