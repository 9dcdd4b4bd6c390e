#pragma once

#include <optional>
#include <string>

#include "base/params.h"
#include "ir/tensor.h"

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

inline constexpr const char* kStrideHelp =
    "The step along each dimension of `kernel`; 1 by default.";
inline constexpr const char* kDilateHelp =
    "The distance between the taps of `kernel` along each dimension; 1 by default.";
inline constexpr const char* kZeroPadHelp =
    "How many zeros to add at both ends of each dimension; none by default.";

/// How many positions a window takes, when its steps do not end at the image's edge.
enum class Convention {
  kFull,   ///< One more, which overhangs.
  kSame,   ///< One for each step that starts inside the image.
  kValid,  ///< Only those that fit.
};

/// Throws unless `data` is a batch of images with as many axes as the kernel and the layout have.
void check_images(const WindowParams& p, const Shape& data);

/// A parameter's entry for each axis of the kernel, which is `fill` if it has none.
Shape per_axis(const char* name, const Shape& values, const Shape& kernel, int64_t fill);

Tensor to_channels_last(const WindowParams& p, Tensor data);
Tensor from_channels_last(const WindowParams& p, Tensor images);

/// Throws if the parameters disagree, or the window is larger than the padded image.
Window slide_window(const WindowParams& p, const Shape& channels_last, Convention convention);

/// The channels-last result of `window` over images of `rank` axes in all.
Shape windowed_shape(const Window& window, int rank, int64_t channels);

/// The transpose of the convolution that takes channels-last images of the shape `result` to that
/// of x.
Tensor deconvolve(const WindowParams& p, Tensor x, Tensor weight, int64_t groups, Shape result);

}  // namespace mx
