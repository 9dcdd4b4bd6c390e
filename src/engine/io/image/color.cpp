#include "io/image/color.h"

#include <algorithm>
#include <cmath>

namespace mx::image {
namespace {

template <class Visit>
void for_each_pixel(const Image& image, const Visit& visit) {
  with_level_type(image, [&](auto level) {
    for (int64_t y = 0; y < image.height(); ++y) {
      for (int64_t x = 0; x < image.width(); ++x) visit(image.pixel<decltype(level)>(x, y));
    }
  });
}

int64_t colours_of(const Image& image) { return std::min<int64_t>(image.channels(), 3); }

template <class Level>
float grey_of(const Level* pixel, int64_t colours) {
  return colours == 1 ? static_cast<float>(*pixel) : luma(pixel);
}

template <class Level>
void scale_about(Level* pixel, int64_t colours, float center, double factor) {
  for (int64_t c = 0; c < colours; ++c) {
    store(pixel[c], center + static_cast<float>(factor) * (static_cast<float>(pixel[c]) - center));
  }
}

void add(const Image& image, const double (&colour)[3]) {
  for_each_pixel(image, [&, colours = colours_of(image)](auto* pixel) {
    for (int64_t c = 0; c < colours; ++c) {
      store(pixel[c], static_cast<float>(static_cast<float>(pixel[c]) + colour[c]));
    }
  });
}

/// The hue is in sixths of a turn, the lightness from 0 to 255 and the saturation from 0 to 1.
struct Hls {
  float hue, lightness, saturation;
};

/// The widest range between a pixel's channels that this lightness allows.
float most_chroma(float lightness) { return 255 - std::fabs(2 * lightness - 255); }

template <class Level>
Hls to_hls(const Level* pixel) {
  const auto red = static_cast<float>(pixel[0]);
  const auto green = static_cast<float>(pixel[1]);
  const auto blue = static_cast<float>(pixel[2]);
  const auto [low, high] = std::minmax({red, green, blue});
  const float chroma = high - low;
  const float lightness = (high + low) / 2;
  if (chroma == 0) return {0, lightness, 0};
  const float hue = high == red     ? (green - blue) / chroma
                    : high == green ? (blue - red) / chroma + 2
                                    : (red - green) / chroma + 4;
  return {hue, lightness, chroma / most_chroma(lightness)};
}

template <class Level>
void from_hls(const Hls& hls, Level* pixel) {
  const float chroma = hls.saturation * most_chroma(hls.lightness);
  for (int c = 0; c < 3; ++c) {
    // A channel is at its highest within a sixth of a turn of its own hue, and lowest beyond two.
    const float turns = (hls.hue - 2 * static_cast<float>(c)) / 6;
    const float distance = 6 * std::fabs(turns - std::floor(turns + 0.5f));
    store(pixel[c], hls.lightness + chroma * std::clamp(1.5f - distance, -0.5f, 0.5f));
  }
}

/// By Box and Muller's method.
double normal(Dice& dice) {
  const double radius = std::sqrt(-2 * std::log(1 - dice.uniform(0, 1)));
  return radius * std::cos(dice.uniform(0, 2 * std::acos(-1.0)));
}

}  // namespace

void scale_brightness(const Image& image, double factor) {
  for_each_pixel(image, [&](auto* pixel) { scale_about(pixel, colours_of(image), 0, factor); });
}

void scale_contrast(const Image& image, double factor) {
  const int64_t colours = colours_of(image);
  double sum = 0;
  for_each_pixel(image, [&](const auto* pixel) { sum += grey_of(pixel, colours); });
  const auto mean = static_cast<float>(sum / static_cast<double>(image.width() * image.height()));
  for_each_pixel(image, [&](auto* pixel) { scale_about(pixel, colours, mean, factor); });
}

void scale_saturation(const Image& image, double factor) {
  if (image.channels() == 1) return;
  for_each_pixel(image, [&](auto* pixel) { scale_about(pixel, 3, luma(pixel), factor); });
}

void shift_hls(const Image& image, double hue, double lightness, double saturation) {
  if (hue == 0 && lightness == 0 && saturation == 0) return;
  if (image.channels() == 1) return add(image, {lightness});
  const Hls shift{static_cast<float>(hue / 30), static_cast<float>(lightness),
                  static_cast<float>(saturation / 255)};
  for_each_pixel(image, [&](auto* pixel) {
    const Hls hls = to_hls(pixel);
    from_hls({hls.hue + shift.hue, std::clamp(hls.lightness + shift.lightness, 0.0f, 255.0f),
              std::clamp(hls.saturation + shift.saturation, 0.0f, 1.0f)},
             pixel);
  });
}

void add_lighting_noise(const Image& image, double deviation, Dice& dice) {
  constexpr double kLengths[3] = {55.46, 4.794, 1.148};
  constexpr double kAxes[3][3] = {
      {-0.5675, -0.5808, -0.5836}, {0.7192, -0.0045, -0.6948}, {0.4009, -0.8140, 0.4203}};
  double colour[3] = {};
  for (int axis = 0; axis < 3; ++axis) {
    const double length = deviation * kLengths[axis] * normal(dice);
    for (int c = 0; c < 3; ++c) colour[c] += length * kAxes[axis][c];
  }
  add(image, colour);
}

}  // namespace mx::image
