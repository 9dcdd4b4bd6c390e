#include "io/image/image.h"

#include <cstring>

#include "base/error.h"

namespace mx::image {

Image::Image(Size size, int64_t channels, bool is_16_bit)
    : size_(size), channels_(channels), is_16_bit_(is_16_bit) {
  if (size.width < 1 || size.height < 1 || size.width > kMaxPixels / size.height) {
    fail(ErrorKind::kFile, "An image must have from 1 to ", kMaxPixels, " pixels, not ", size.width,
         " x ", size.height, ".");
  }
  stride_ = row_bytes();
  memory_.reset(new uint8_t[stride_ * size.height]);
  first_ = memory_.get();
}

Image Image::crop(int64_t x, int64_t y, Size size) const {
  ensure(x >= 0 && y >= 0 && size.contains({1, 1}) &&
             size_.contains({x + size.width, y + size.height}),
         "a crop lies within its image");
  Image view = *this;
  view.first_ = pixel(x, y);
  view.size_ = size;
  return view;
}

Image Image::center(Size size) const {
  return crop((width() - size.width) / 2, (height() - size.height) / 2, size);
}

Image place(const Image& image, int64_t x, int64_t y, Size canvas, int64_t fill) {
  if (canvas == image.size()) return image;
  Image result = image.blank(canvas);
  // A byte written twice is the same level in 16 bits.
  std::memset(result.row(0), static_cast<int>(fill), result.row_bytes() * result.height());
  const Image target = result.crop(x, y, image.size());
  for (int64_t row = 0; row < image.height(); ++row) {
    std::memcpy(target.row(row), image.row(row), image.row_bytes());
  }
  return result;
}

Image orient(const Image& image, int orientation) {
  if (orientation < 2 || orientation > 8) return image;
  const bool transposes = orientation >= 5;
  const bool flips_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool flips_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image result = image.blank(transposes ? Size{image.height(), image.width()} : image.size());
  for (int64_t y = 0; y < image.height(); ++y) {
    const int64_t down = flips_y ? image.height() - 1 - y : y;
    for (int64_t x = 0; x < image.width(); ++x) {
      const int64_t across = flips_x ? image.width() - 1 - x : x;
      uint8_t* to = transposes ? result.pixel(down, across) : result.pixel(across, down);
      std::memcpy(to, image.pixel(x, y), image.pixel_bytes());
    }
  }
  return result;
}

}  // namespace mx::image
