#include "io/image/resample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/error.h"

namespace mx::image {
namespace {

constexpr double kPi = 3.14159265358979323846;
constexpr int64_t kRandomFilter = 10;
constexpr int64_t kMostTaps = 8;
/// A warp places its samples to this fraction of a pixel, so that their weights fit in a table.
constexpr int64_t kPhases = 32;

int64_t floor_of(double value) { return static_cast<int64_t>(std::floor(value)); }

Filter resolve(Filter filter, Size from, Size to) {
  if (filter != Filter::kAuto) return filter;
  if (to.width > from.width && to.height > from.height) return Filter::kCubic;
  return to.width < from.width && to.height < from.height ? Filter::kArea : Filter::kLinear;
}

int64_t tap_count(Filter filter) {
  return filter == Filter::kLanczos ? kMostTaps : filter == Filter::kCubic ? 4 : 2;
}

double kernel(Filter filter, double distance) {
  if (filter == Filter::kCubic) {
    // Keys' cubic, with a = -0.75.
    return distance < 1 ? (1.25 * distance - 2.25) * distance * distance + 1
                        : -0.75 * (((distance - 5) * distance + 8) * distance - 4);
  }
  if (filter != Filter::kLanczos) return 1 - distance;
  const double angle = kPi * distance;
  return distance < 1e-9 ? 1 : 4 * std::sin(angle) * std::sin(angle / 4) / (angle * angle);
}

/// The weights for a point `fraction` past a pixel, from `tap_count() / 2 - 1` pixels before it.
std::array<float, kMostTaps> weights_at(Filter filter, double fraction) {
  const int64_t count = tap_count(filter);
  const int64_t before = count / 2 - 1;
  std::array<float, kMostTaps> weights{};
  float sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double distance = std::fabs(static_cast<double>(i - before) - fraction);
    weights[i] = static_cast<float>(kernel(filter, distance));
    sum += weights[i];
  }
  for (float& weight : weights) weight /= sum;
  return weights;
}

/// How far a filter of resample() reaches, in pixels of the coarser of the two images.
double reach_of(Filter filter) {
  if (filter == Filter::kArea) return 0.5;
  return filter == Filter::kLanczos ? 3 : filter == Filter::kCubic ? 2 : 1;
}

double smoothing_kernel(Filter filter, double offset) {
  if (filter == Filter::kArea) return offset > -0.5 && offset <= 0.5 ? 1 : 0;
  const double distance = std::fabs(offset);
  if (distance >= reach_of(filter)) return 0;
  if (filter == Filter::kCubic) {
    // Keys' cubic, with a = -0.5.
    return distance < 1 ? (1.5 * distance - 2.5) * distance * distance + 1
                        : -0.5 * (((distance - 5) * distance + 8) * distance - 4);
  }
  if (filter != Filter::kLanczos) return 1 - distance;
  const double angle = kPi * distance;
  return distance < 1e-9 ? 1 : 3 * std::sin(angle) * std::sin(angle / 3) / (angle * angle);
}

/// For each pixel along an axis of a resized image, the `count` source pixels that it blends.
class Taps {
 public:
  struct Tap {
    int32_t source;
    float weight;
  };

  Taps(int64_t from, int64_t to, Filter filter) : last_(from - 1) {
    const double step = 1 / (static_cast<double>(to) / static_cast<double>(from));
    count = filter == Filter::kNearest ? 1
            : filter == Filter::kArea  ? ceil_div(from, to) + 1
                                       : tap_count(filter);
    taps_.reserve(to * count);
    for (int64_t i = 0; i < to; ++i) {
      const double start = static_cast<double>(i) * step;
      if (filter == Filter::kNearest) {
        add(floor_of(start), 1);
      } else if (filter == Filter::kArea) {
        add_overlaps(start, step);
      } else {
        add_neighbours(start + (step - 1) / 2, filter);
      }
    }
  }

  /// For resample(): `to` pixels over the `length` from `start`, in an axis of `from` pixels.
  Taps(int64_t from, double start, double length, int64_t to, Filter filter) : last_(from - 1) {
    const double step = length / static_cast<double>(to);
    const double stretch = std::max(step, 1.0);
    count = filter == Filter::kNearest ? 1 : floor_of(2 * reach_of(filter) * stretch) + 1;
    taps_.reserve(to * count);
    for (int64_t i = 0; i < to; ++i) {
      const double middle = start + (static_cast<double>(i) + 0.5) * step;
      if (filter == Filter::kNearest) {
        add(floor_of(middle), 1);
      } else {
        add_smoothed(middle, stretch, filter);
      }
    }
  }

  const Tap* of(int64_t pixel) const { return taps_.data() + pixel * count; }

  int64_t count;

 private:
  void add(int64_t source, double weight) {
    taps_.push_back(
        {static_cast<int32_t>(std::clamp<int64_t>(source, 0, last_)), static_cast<float>(weight)});
  }

  void add_overlaps(double start, double length) {
    for (int64_t i = 0; i < count; ++i) {
      const double left = std::floor(start) + static_cast<double>(i);
      const double overlap = std::min(left + 1, start + length) - std::max(left, start);
      add(floor_of(left), std::max(overlap, 0.0) / length);
    }
  }

  void add_neighbours(double point, Filter filter) {
    const auto weights = weights_at(filter, point - std::floor(point));
    for (int64_t i = 0; i < count; ++i) add(floor_of(point) - count / 2 + 1 + i, weights[i]);
  }

  /// Places beyond the image get no weight, and those within it share the whole.
  void add_smoothed(double middle, double stretch, Filter filter) {
    const int64_t first = floor_of(middle - reach_of(filter) * stretch + 0.5);
    const auto weight_of = [&](int64_t source) {
      const double offset = (static_cast<double>(source) + 0.5 - middle) / stretch;
      return source < 0 || source > last_ ? 0 : smoothing_kernel(filter, offset);
    };
    double sum = 0;
    for (int64_t i = first; i < first + count; ++i) sum += weight_of(i);
    for (int64_t i = first; i < first + count; ++i) add(i, sum > 0 ? weight_of(i) / sum : 0);
  }

  int64_t last_;
  std::vector<Tap> taps_;
};

template <class Level>
void add_row(float* __restrict sums, const Level* __restrict row, int64_t count, float weight) {
  // GCC at -O2 vectorises only loops of a known length.
  constexpr int64_t kBlock = 16;
  for (; count >= kBlock; count -= kBlock, sums += kBlock, row += kBlock) {
    for (int64_t i = 0; i < kBlock; ++i) sums[i] += weight * static_cast<float>(row[i]);
  }
  for (int64_t i = 0; i < count; ++i) sums[i] += weight * static_cast<float>(row[i]);
}

/// Every pixel is blended as four channels, which is one vector, so `sums` has three to spare.
template <class Level>
void blend_across(const float* sums, const Taps& taps, int64_t width, int64_t channels, Level* to) {
  for (int64_t x = 0; x < width; ++x) {
    float pixel[4] = {};
    for (const Taps::Tap* tap = taps.of(x); tap != taps.of(x + 1); ++tap) {
      const float* from = sums + tap->source * channels;
      for (int c = 0; c < 4; ++c) pixel[c] += tap->weight * from[c];
    }
    for (int64_t c = 0; c < channels; ++c) store(to[x * channels + c], pixel[c]);
  }
}

/// Reads an image between its pixels, and beyond its edges.
class Sampler {
 public:
  Sampler(const Image& image, int64_t fill, Filter filter)
      : image_(image), fill_(static_cast<float>(fill)), filter_(filter) {
    for (int64_t i = 0; i < kPhases; ++i) {
      weights_[i] = weights_at(filter, static_cast<double>(i) / kPhases);
    }
  }

  template <class Level>
  void read(double x, double y, Level* to) const {
    const Span across = span_at(x, image_.width());
    const Span down = span_at(y, image_.height());
    // Differences from the fill are summed, so what lies outside adds nothing.
    float sums[4] = {};
    for (int64_t row = down.begin; row < down.end; ++row) {
      for (int64_t column = across.begin; column < across.end; ++column) {
        const float weight = down.weights[row - down.first] * across.weights[column - across.first];
        const Level* from = image_.pixel<Level>(column, row);
        for (int64_t c = 0; c < image_.channels(); ++c) {
          sums[c] += weight * (static_cast<float>(from[c]) - fill_);
        }
      }
    }
    for (int64_t c = 0; c < image_.channels(); ++c) store(to[c], sums[c] + fill_);
  }

 private:
  /// The weights start at the pixel `first`. Those from `begin` to `end` are in the image.
  struct Span {
    const float* weights;
    int64_t first, begin, end;
  };

  Span span_at(double point, int64_t extent) const {
    if (!(std::fabs(point) < 2.0 * kMaxPixels)) return {};
    if (filter_ == Filter::kNearest) point = std::floor(point + 0.5);
    const int64_t phases = floor_of(point * kPhases + 0.5);
    const int64_t phase = (phases % kPhases + kPhases) % kPhases;
    const int64_t count = tap_count(filter_);
    const int64_t first = (phases - phase) / kPhases - count / 2 + 1;
    return {weights_[phase].data(), first, std::max<int64_t>(first, 0),
            std::min(first + count, extent)};
  }

  const Image& image_;
  float fill_;
  Filter filter_;
  std::array<std::array<float, kMostTaps>, kPhases> weights_{};
};

}  // namespace

void check_inter_method(int64_t method) {
  if ((method >= 0 && method <= 4) || method == 9 || method == kRandomFilter) return;
  fail(ErrorKind::kArgument,
       "`inter_method` must be 0 (nearest), 1 (linear), 2 (cubic), 3 (area), 4 (Lanczos), "
       "9 (automatic) or 10 (random), not ",
       method, ".");
}

Filter choose_filter(int64_t method, Dice& dice) {
  return static_cast<Filter>(method == kRandomFilter ? dice.integer(0, 4) : method);
}

Image resize(const Image& image, Size size, Filter filter) {
  if (size == image.size()) return image;
  filter = resolve(filter, image.size(), size);
  Image result = image.blank(size);
  const Taps across(image.width(), size.width, filter);
  const Taps down(image.height(), size.height, filter);
  const int64_t levels = image.width() * image.channels();
  std::vector<float> sums(levels + 3);
  with_level_type(image, [&](auto level) {
    using Level = decltype(level);
    for (int64_t y = 0; y < size.height; ++y) {
      std::fill(sums.begin(), sums.end(), 0.0f);
      for (const Taps::Tap* tap = down.of(y); tap != down.of(y + 1); ++tap) {
        add_row(sums.data(), image.row<Level>(tap->source), levels, tap->weight);
      }
      blend_across(sums.data(), across, size.width, image.channels(), result.row<Level>(y));
    }
  });
  return result;
}

Image resize_shorter_side(const Image& image, int64_t length, Filter filter) {
  const int64_t shorter = std::min(image.width(), image.height());
  return resize(image, {length * image.width() / shorter, length * image.height() / shorter},
                filter);
}

// Rows are narrowed first and rounded to whole levels, as Pillow does when it keeps the
// proportions.
Image resample(const Image& image, const Window& window, Size size, Filter filter) {
  const Taps across(image.width(), window.left, window.width, size.width, filter);
  const Taps down(image.height(), window.top, window.height, size.height, filter);
  const int64_t top = down.of(0)->source;
  const int64_t rows = (down.of(size.height) - 1)->source - top + 1;
  const int64_t channels = image.channels();
  const Image narrow = image.blank({size.width, rows});
  Image result = image.blank(size);
  with_level_type(image, [&](auto level) {
    using Level = decltype(level);
    std::vector<float> sums;
    for (int64_t y = 0; y < rows; ++y) {
      sums.assign(image.width() * channels + 3, 0);
      add_row(sums.data(), image.row<Level>(top + y), image.width() * channels, 1);
      blend_across(sums.data(), across, size.width, channels, narrow.row<Level>(y));
    }
    for (int64_t y = 0; y < size.height; ++y) {
      sums.assign(size.width * channels, 0);
      for (const Taps::Tap* tap = down.of(y); tap != down.of(y + 1); ++tap) {
        add_row(sums.data(), narrow.row<Level>(tap->source - top), size.width * channels,
                tap->weight);
      }
      for (size_t i = 0; i < sums.size(); ++i) store(result.row<Level>(y)[i], sums[i]);
    }
  });
  return result;
}

Image warp(const Image& image, const LinearMap& map, double width, double height, int64_t fill,
           Filter filter) {
  const Size canvas{floor_of(width), floor_of(height)};
  Image result = image.blank(canvas);
  const Sampler sampler(image, fill, resolve(filter, image.size(), canvas));
  const auto half = [](int64_t extent) { return static_cast<double>(extent) / 2; };
  const double determinant = map.xx * map.yy - map.xy * map.yx;
  with_level_type(image, [&](auto level) {
    for (int64_t y = 0; y < canvas.height; ++y) {
      const double down = (static_cast<double>(y) - height / 2) / determinant;
      for (int64_t x = 0; x < canvas.width; ++x) {
        const double across = (static_cast<double>(x) - width / 2) / determinant;
        sampler.read(half(image.width()) + map.yy * across - map.xy * down,
                     half(image.height()) + map.xx * down - map.yx * across,
                     result.pixel<decltype(level)>(x, y));
      }
    }
  });
  return result;
}

}  // namespace mx::image
