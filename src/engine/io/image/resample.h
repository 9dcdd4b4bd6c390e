#pragma once

#include "io/image/dice.h"
#include "io/image/image.h"

namespace mx::image {

/// The values are MXNet's `inter_method`. kAuto is cubic to enlarge, area to shrink, else linear.
enum class Filter { kNearest, kLinear, kCubic, kArea, kLanczos, kAuto = 9 };

/// Throws unless it is a Filter's value, or 10 for one at random.
void check_inter_method(int64_t method);
Filter choose_filter(int64_t method, Dice& dice);

/// Pixels are sampled where OpenCV samples them, since trained networks notice a shift.
Image resize(const Image& image, Size size, Filter filter);
/// Keeps the proportions.
Image resize_shorter_side(const Image& image, int64_t length, Filter filter);

/// A part of an image, in pixels and their fractions.
struct Window {
  double left, top, width, height;
};

/// The window at another size, as Pillow gives it, which is what PyTorch's networks are trained on.
/// Unlike resize(), it widens the filter to shrink, so that fine patterns leave no moire.
Image resample(const Image& image, const Window& window, Size size, Filter filter);

/// Takes (x, y) to (xx * x + xy * y, yx * x + yy * y).
struct LinearMap {
  double xx, xy, yx, yy;
};

/// The image under `map`, in the middle of a canvas of the colour `fill`. A fraction of a pixel at
/// its right or its bottom is then cut off.
Image warp(const Image& image, const LinearMap& map, double width, double height, int64_t fill,
           Filter filter);

}  // namespace mx::image
