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

/// Rows of pixels, each a byte of grey, three of RGB or four of RGBA. Copies share the pixels.
class Image {
 public:
  Image() = default;
  /// With the pixels unset. Throws if there would be none, or more than kMaxPixels.
  Image(Size size, int64_t channels);

  Size size() const { return size_; }
  int64_t width() const { return size_.width; }
  int64_t height() const { return size_.height; }
  int64_t channels() const { return channels_; }
  int64_t row_bytes() const { return width() * channels_; }
  uint8_t* pixel(int64_t x, int64_t y) const { return first_ + y * stride_ + x * channels_; }
  uint8_t* row(int64_t y) const { return pixel(0, y); }

  /// Views of the same pixels.
  Image crop(int64_t x, int64_t y, Size size) const;
  Image center(Size size) const;

 private:
  std::shared_ptr<uint8_t[]> memory_;
  uint8_t* first_ = nullptr;
  Size size_;
  int64_t channels_ = 0;
  int64_t stride_ = 0;
};

/// The image at (x, y) on a canvas of the colour `fill`, which must have room for it.
Image place(const Image& image, int64_t x, int64_t y, Size canvas, int64_t fill);

/// Turns an image upright, given its Exif orientation from 1 to 8.
Image orient(const Image& image, int orientation);
inline Image mirror(const Image& image) { return orient(image, 2); }

/// The brightness of an RGB pixel, by ITU-R BT.601.
inline float luma(const uint8_t* rgb) {
  return static_cast<float>(299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2]) / 1000;
}

/// The nearest byte.
inline uint8_t saturate(float value) {
  const float shifted = value + 0.5f;
  const float positive = shifted > 0 ? shifted : 0;
  return static_cast<uint8_t>(positive < 255 ? positive : 255);
}

}  // namespace mx::image
