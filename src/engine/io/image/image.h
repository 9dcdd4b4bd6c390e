#pragma once

#include <cstdint>
#include <memory>

namespace mx::image {

/// Above any camera's pictures. It bounds what a damaged header can make a thread allocate.
constexpr int64_t kMaxPixels = int64_t{1} << 27;

struct Size {
  int64_t width = 0;
  int64_t height = 0;

  bool operator==(const Size& other) const {
    return width == other.width && height == other.height;
  }
  bool contains(const Size& other) const { return width >= other.width && height >= other.height; }
};

/// A 16-bit level. It reads on a byte's scale, from 0 to 255 in steps of 1/257, so that a parameter
/// means the same at either depth.
struct Level16 {
  uint16_t steps;

  explicit operator float() const { return static_cast<float>(steps) / 257; }
};

/// Rows of pixels, each one level of grey, three of RGB or four of RGBA. A level is a byte or a
/// Level16. Copies share the pixels.
class Image {
 public:
  Image() = default;
  /// With the pixels unset. Throws if there would be none, or more than kMaxPixels.
  Image(Size size, int64_t channels, bool is_16_bit = false);

  /// An image of the same channels and depth, with the pixels unset.
  Image blank(Size size) const { return {size, channels_, is_16_bit_}; }

  Size size() const { return size_; }
  int64_t width() const { return size_.width; }
  int64_t height() const { return size_.height; }
  int64_t channels() const { return channels_; }
  bool is_16_bit() const { return is_16_bit_; }
  int64_t pixel_bytes() const { return is_16_bit_ ? 2 * channels_ : channels_; }
  int64_t row_bytes() const { return width() * pixel_bytes(); }

  /// As bytes, or as the type that with_level_type() gives.
  template <class Level = uint8_t>
  Level* pixel(int64_t x, int64_t y) const {
    return reinterpret_cast<Level*>(first_ + y * stride_ + x * pixel_bytes());
  }
  template <class Level = uint8_t>
  Level* row(int64_t y) const {
    return pixel<Level>(0, y);
  }

  /// Views of the same pixels.
  Image crop(int64_t x, int64_t y, Size size) const;
  Image center(Size size) const;

 private:
  std::shared_ptr<uint8_t[]> memory_;
  uint8_t* first_ = nullptr;
  Size size_;
  int64_t channels_ = 0;
  bool is_16_bit_ = false;
  int64_t stride_ = 0;
};

/// Calls `visit` with a value of the type of the image's levels.
template <class Visit>
void with_level_type(const Image& image, const Visit& visit) {
  image.is_16_bit() ? visit(Level16{}) : visit(uint8_t{});
}

/// The image at (x, y) on a canvas of the colour `fill`, which must have room for it.
Image place(const Image& image, int64_t x, int64_t y, Size canvas, int64_t fill);

/// Turns an image upright, given its Exif orientation from 1 to 8.
Image orient(const Image& image, int orientation);
inline Image mirror(const Image& image) { return orient(image, 2); }

/// The brightness of an RGB pixel, by ITU-R BT.601.
template <class Level>
float luma(const Level* rgb) {
  const auto at = [rgb](int channel) { return static_cast<float>(rgb[channel]); };
  return (299 * at(0) + 587 * at(1) + 114 * at(2)) / 1000;
}

/// The nearest byte.
inline uint8_t saturate(float value) {
  const float shifted = value + 0.5f;
  const float positive = shifted > 0 ? shifted : 0;
  return static_cast<uint8_t>(positive < 255 ? positive : 255);
}

/// Sets a level to the nearest that it can hold.
inline void store(uint8_t& level, float value) { level = saturate(value); }
inline void store(Level16& level, float value) {
  const float steps = value > 0 ? value * 257 + 0.5f : 0;
  level.steps = static_cast<uint16_t>(steps < 65535 ? steps : 65535);
}

}  // namespace mx::image
