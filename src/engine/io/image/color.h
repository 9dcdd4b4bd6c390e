#pragma once

#include "io/image/dice.h"
#include "io/image/image.h"

// These work in place, take grey images too, and leave alpha alone.

namespace mx::image {

/// A factor of 1 changes nothing, and one of 0 leaves black, the mean grey or each pixel's grey.
void scale_brightness(const Image& image, double factor);
void scale_contrast(const Image& image, double factor);
void scale_saturation(const Image& image, double factor);

/// The hue goes round in 180 steps, and lightness and saturation go from 0 to 255.
void shift_hls(const Image& image, double hue, double lightness, double saturation);

/// Adds one colour to every pixel: normal noise along the principal axes of ImageNet's colours
/// (Krizhevsky et al., 2012).
void add_lighting_noise(const Image& image, double deviation, Dice& dice);

}  // namespace mx::image
