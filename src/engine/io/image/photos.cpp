#include "io/image/photos.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "io/file.h"
#include "io/image/codec.h"

namespace mx::image {
namespace {

/// An image of kMaxPixels is no larger with 16-bit RGBA and no compression.
constexpr uint64_t kMaxFileBytes = 9 * kMaxPixels;

/// A random crop has at least this share of the usual one's area, and its proportions differ by at
/// most this factor.
constexpr double kLeastArea = 0.6;
constexpr double kMostStretch = 4.0 / 3;

/// What a viewer shows. Without its alpha, a black drawing on nothing would be black all over.
Image on_white(const Image& image) {
  Image result(image.size(), 3, image.is_16_bit());
  with_level_type(image, [&](auto level) {
    using Level = decltype(level);
    for (int64_t y = 0; y < image.height(); ++y) {
      const Level* from = image.row<Level>(y);
      Level* to = result.row<Level>(y);
      for (int64_t x = 0; x < image.width(); ++x, from += 4, to += 3) {
        const float opacity = static_cast<float>(from[3]) / 255;
        for (int c = 0; c < 3; ++c)
          store(to[c], 255 + opacity * (static_cast<float>(from[c]) - 255));
      }
    }
  });
  return result;
}

/// The part of an image that resizing and cutting leave. Only that part need be resized.
Window middle_window(Size image, const Preprocessing& p) {
  Size resized = p.resized;
  if (p.shorter_side > 0) {
    const int64_t shorter = std::min(image.width, image.height);
    resized = {p.shorter_side * image.width / shorter, p.shorter_side * image.height / shorter};
  }
  const auto span = [&](int64_t own, int64_t whole, int64_t kept) {
    const double half = static_cast<double>(whole - kept) / 2;
    const double margin = p.rounds_margin_down ? std::floor(half) : std::nearbyint(half);
    const double step = static_cast<double>(own) / static_cast<double>(whole);
    return std::pair{margin * step, static_cast<double>(kept) * step};
  };
  const auto [left, width] = span(image.width, resized.width, p.size.width);
  const auto [top, height] = span(image.height, resized.height, p.size.height);
  return {left, top, width, height};
}

/// Anywhere in the image, and about the size of the largest window with the middle one's shape.
Window random_window(Size image, const Window& middle, Dice& dice) {
  const auto whole_width = static_cast<double>(image.width);
  const auto whole_height = static_cast<double>(image.height);
  const double largest = std::min(whole_width / middle.width, whole_height / middle.height);
  const double scale = largest * std::sqrt(dice.uniform(kLeastArea, 1));
  const double stretch = std::pow(kMostStretch, dice.around_zero(0.5));
  const double width = std::min(middle.width * scale * stretch, whole_width);
  const double height = std::min(middle.height * scale / stretch, whole_height);
  return {dice.uniform(0, whole_width - width), dice.uniform(0, whole_height - height), width,
          height};
}

/// Grey is repeated for a network that takes colours, and colours become grey for one that does
/// not.
void write_planes(const Image& image, const Preprocessing& p, float* to) {
  const bool is_grey = image.channels() == 1;
  const bool takes_luma = !is_grey && p.mean.size() == 1;
  for (size_t c = 0; c < p.mean.size(); ++c) {
    const auto mean = static_cast<float>(255 * p.mean[c]);
    const auto gain = static_cast<float>(1 / (255 * p.deviation[c]));
    with_level_type(image, [&](auto level) {
      for (int64_t y = 0; y < image.height(); ++y) {
        const auto* from = image.row<decltype(level)>(y);
        for (int64_t x = 0; x < image.width(); ++x, from += image.channels()) {
          *to++ =
              ((takes_luma ? luma(from) : static_cast<float>(from[is_grey ? 0 : c])) - mean) * gain;
        }
      }
    });
  }
}

void write_sample(Image image, const Preprocessing& p, Dice& dice, float* to) {
  if (image.channels() == 4) image = on_white(image);
  Window window = middle_window(image.size(), p);
  if (p.crops_at_random) window = random_window(image.size(), window, dice);
  image = resample(image, window, p.size, p.filter);
  write_planes(p.mirrors_at_random && dice.chance(0.5) ? mirror(image) : image, p, to);
}

}  // namespace

bool is_photo(const std::string& path) {
  std::string start(4, '\0');
  try {
    InputFile(path).read(start.data(), start.size());
  } catch (const Error&) {
    return false;
  }
  return is_jpeg_or_png(start);
}

Image read_photo(const std::string& path) {
  InputFile file(path);
  if (file.remaining() > kMaxFileBytes) {
    fail(ErrorKind::kFile, "Cannot read \"", path, "\". An image's file may have at most ",
         kMaxFileBytes, " bytes.");
  }
  std::string bytes(file.remaining(), '\0');
  file.read(bytes.data(), bytes.size());
  try {
    return decode(bytes, kOwnChannels);
  } catch (const Error& error) {
    fail(error.kind(), "Cannot read \"", path, "\". ", error.what());
  }
}

Image from_planes(const double* levels, Size size, int64_t channels) {
  const int64_t plane = size.width * size.height;
  const bool is_16_bit = std::any_of(levels, levels + plane * channels, [](double level) {
    return std::fabs(255 * level - saturate(static_cast<float>(255 * level))) > 1e-3;
  });
  Image image(size, channels == 2 ? 4 : channels, is_16_bit);
  with_level_type(image, [&](auto level) {
    for (int64_t x = 0; x < size.width; ++x) {
      for (int64_t y = 0; y < size.height; ++y) {
        auto* to = image.pixel<decltype(level)>(x, y);
        for (int64_t c = 0; c < image.channels(); ++c) {
          const int64_t from = channels == 2 ? c / 3 : c;
          store(to[c], static_cast<float>(255 * levels[from * plane + x * size.height + y]));
        }
      }
    }
  });
  return image;
}

void plan_photos(SamplePlan& plan, const Preprocessing& preprocessing,
                 std::function<Image(int64_t)> photo) {
  const Size size = preprocessing.size;
  plan.data_shape = {static_cast<int64_t>(preprocessing.mean.size()), size.height, size.width};
  plan.read = [preprocessing, photo = std::move(photo)](int64_t number, const RandomKey& key,
                                                        float* data, float* /*label*/) {
    Dice dice(key, number);
    write_sample(photo(number), preprocessing, dice, data);
  };
}

}  // namespace mx::image
