// Operators that give images any size: BilinearResize2D and AdaptiveAvgPooling2D.

#include <cmath>
#include <limits>

#include "ir/layout.h"
#include "ops/common.h"
#include "ops/layers/images.h"
#include "ops/registry.h"

namespace mx {
namespace {

enum class ResizeMode { kLike, kOddScale, kSize, kEvenDown, kEvenUp, kOddDown, kOddUp };

struct ResizeParams {
  int64_t height = 1;
  int64_t width = 1;
  std::optional<double> scale_height;
  std::optional<double> scale_width;
  ResizeMode mode = ResizeMode::kSize;
  bool align_corners = true;
};

/// In float32, as in MXNet, where 0.29 of 100 pixels is 29 and not 28.
int64_t scaled(int64_t length, double scale) {
  const float product = static_cast<float>(length) * static_cast<float>(scale);
  if (!(product <= static_cast<float>(std::numeric_limits<int32_t>::max()))) {
    fail(ErrorKind::kShape, "A side of ", length, " pixels is too large at a scale of ", scale,
         ".");
  }
  return static_cast<int64_t>(product);
}

/// `axis` is 2 for the height, and 3 for the width.
int64_t resized_length(const ResizeParams& p, const Call& call, int axis) {
  const int64_t length = call[0].dim(axis);
  const int64_t odd = length % 2;
  const std::optional<double> scale = axis == 2 ? p.scale_height : p.scale_width;
  switch (p.mode) {
    case ResizeMode::kLike:
      return call[1].dim(axis);
    case ResizeMode::kOddScale:
      if (scale) return scaled(length - odd, *scale) + odd;
      fail(ErrorKind::kArgument, "\"odd_scale\" needs `scale_height` and `scale_width`.");
    case ResizeMode::kEvenDown:
      return length - odd;
    case ResizeMode::kEvenUp:
      return length + odd;
    case ResizeMode::kOddDown:
      return length + odd - 1;
    case ResizeMode::kOddUp:
      return length - odd + 1;
    case ResizeMode::kSize:
      break;
  }
  if (scale) return scaled(length, *scale);
  return axis == 2 ? p.height : p.width;
}

/// Positions are ratios of integers, so a pixel's weights are exact however long the side is.
Tensor interpolate_along(Tensor x, int axis, int64_t count, bool align_corners) {
  if (count == x.dim(axis)) return x;
  const auto from = static_cast<double>(x.dim(axis));
  const auto to = static_cast<double>(count);
  const Tensor pixel = positions_along(x.builder(), count, axis, 4);
  if (count == 1) return take(x, reshape(pixel, {1}), axis);
  const double denominator = align_corners ? to - 1 : 2 * to;
  const Tensor numerator =
      align_corners ? pixel * (from - 1) : apply(Fn::relu, pixel * (2 * from) + (from - to));
  const Tensor below = reshape(numerator / denominator, {count});
  const Tensor fraction = cast(apply(Fn::mod, numerator, denominator), x.dtype()) / denominator;
  // take() clamps, which repeats the last pixel.
  return apply(Fn::multiply_add, take(x, below + 1.0, axis), fraction,
               take(x, below, axis) * (1.0 - fraction));
}

Tensor bilinear_resize(const ResizeParams& p, Call& call) {
  require_images("data", call[0].shape());
  if (p.mode == ResizeMode::kLike) require_images("like", call[1].shape());
  const Shape size{resized_length(p, call, 2), resized_length(p, call, 3)};
  if (element_count(size) == 0) {
    fail(ErrorKind::kShape, "The images in `data` are ", part_of(call[0].shape(), 2, 4),
         ", and would be resized to ", size, ".");
  }
  const Tensor wide = interpolate_along(to_channels_last(call[0], 4), 2, size[1], p.align_corners);
  return to_channels_first(interpolate_along(wide, 1, size[0], p.align_corners));
}

/// Bins differ in length, so each takes the pixels of the longest and drops those past its end.
Tensor average_along(Tensor x, int axis, int64_t count) {
  if (count == x.dim(axis)) return x;
  const auto from = static_cast<double>(x.dim(axis));
  const auto to = static_cast<double>(count);
  const int64_t longest = x.dim(axis) / count + 2;
  const Tensor bin = positions_along(x.builder(), count, axis, 5);
  const Tensor first = bin * from / to;
  const Tensor end = (bin * from + (from + to - 1)) / to;
  const Tensor pixel = first + positions_along(x.builder(), longest, axis + 1, 5);
  const Tensor share =
      cast(apply(Fn::lesser, pixel, end), x.dtype()) / cast(end - first, x.dtype());
  const Tensor pixels = take(x, reshape(pixel, {count, longest}), axis);
  const Tensor means = sum(where(share, pixels * share, 0.0), {axis + 1});
  return reshape(means, without_axes(means.shape(), {axis + 1}));
}

struct AdaptiveParams {
  Shape size;
};

Tensor adaptive_average(const AdaptiveParams& p, Call& call) {
  require_images("data", call[0].shape());
  if (p.size.size() > 2) {
    fail(ErrorKind::kArgument, "`output_size` must be one number, or c(width, height).");
  }
  const int64_t height = p.size.empty() ? 1 : p.size.front();
  const int64_t width = p.size.empty() ? 1 : p.size.back();
  const Tensor x = to_channels_last(call[0], 4);
  if (x.dim(1) % height != 0 || x.dim(2) % width != 0) {
    return to_channels_first(average_along(average_along(x, 1, height), 2, width));
  }
  const Window::Extents bin{1, x.dim(1) / height, x.dim(2) / width};
  const Window window{x.dim(0), {1, x.dim(1), x.dim(2)}, {1, height, width}, bin, bin};
  return to_channels_first(
      pool({Pool::Kind::kMean, window, x.dim(3)}, x, {x.dim(0), height, width, x.dim(3)}));
}

}  // namespace

void declare_resampling(Registry& ops) {
  constexpr const char* kImagesHelp = "Images of dim `c(width, height, channels, samples)`.";
  using P = ResizeParams;
  ops.add<P>("_contrib_BilinearResize2D",
             "Resizes images by bilinear interpolation. A side that shrinks to one pixel keeps "
             "its first.")
      .inputs({{"data", kImagesHelp}, index_input("like", "For `\"like\"`, images of the size.")})
      .input_count([](const P& p) { return p.mode == ResizeMode::kLike ? 2 : 1; })
      .param("height", &P::height, count_from(1), "For `\"size\"`, the result's height.")
      .param("width", &P::width, count_from(1), "For `\"size\"`, the result's width.")
      .param("scale_height", &P::scale_height, at_least(0),
             "Multiplies the height, in place of `height`. The result is rounded down.")
      .param("scale_width", &P::scale_width, at_least(0), "The same for the width.")
      .param("mode", &P::mode,
             one_of({"like", "odd_scale", "size", "to_even_down", "to_even_up", "to_odd_down",
                     "to_odd_up"}),
             "What gives the size. `\"odd_scale\"` scales the gaps between the pixels of an odd "
             "side, and the last four add or drop a pixel where that is needed.")
      .param("align_corners", &P::align_corners, any_value(),
             "Whether the centres of the corner pixels stay in place, and not the image's edges.")
      .define(bilinear_resize);

  ops.add<AdaptiveParams>("_contrib_AdaptiveAvgPooling2D",
                          "Divides images into a given number of bins, and averages each. A pixel "
                          "that two bins share counts fully in both.")
      .inputs({{"data", kImagesHelp}})
      .param("output_size", &AdaptiveParams::size, count_from(1),
             "The result's `c(width, height)`, or one number for both. Without it, 1.")
      .define(adaptive_average);
}

}  // namespace mx
