#include "io/image/classification.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "io/image/color.h"
#include "io/image/resample.h"

namespace mx::image {
namespace {

using P = ClassificationParams;

constexpr int kCropAttempts = 10;

ParamTable declare_params() {
  const Constraint amount = between(0, kMaxSide);
  ParamTable table = declare_reader_params<P>();
  table.add<P>("max_rotate_angle", &P::max_rotate_angle, amount, "");
  table.add<P>("rotate", &P::rotate, between(-1, kMaxSide), "");
  table.add<P>("max_shear_ratio", &P::max_shear_ratio, amount, "");
  table.add<P>("max_aspect_ratio", &P::max_aspect_ratio, amount, "");
  table.add<P>("min_aspect_ratio", &P::min_aspect_ratio, amount, "");
  table.add<P>("min_random_scale", &P::min_random_scale, amount, "");
  table.add<P>("max_random_scale", &P::max_random_scale, amount, "");
  table.add<P>("min_img_size", &P::min_img_size, amount, "");
  table.add<P>("max_img_size", &P::max_img_size, at_least(1), "");
  table.add<P>("pad", &P::pad, amount, "");
  table.add<P>("rand_crop", &P::rand_crop, any_value(), "");
  table.add<P>("random_resized_crop", &P::random_resized_crop, any_value(), "");
  table.add<P>("min_random_area", &P::min_random_area, amount, "");
  table.add<P>("max_random_area", &P::max_random_area, amount, "");
  table.add<P>("min_crop_size", &P::min_crop_size, between(-1, kMaxSide), "");
  table.add<P>("max_crop_size", &P::max_crop_size, between(-1, kMaxSide), "");
  table.add<P>("brightness", &P::brightness, amount, "");
  table.add<P>("contrast", &P::contrast, amount, "");
  table.add<P>("saturation", &P::saturation, amount, "");
  table.add<P>("random_h", &P::random_h, amount, "");
  table.add<P>("random_s", &P::random_s, amount, "");
  table.add<P>("random_l", &P::random_l, amount, "");
  table.add<P>("pca_noise", &P::pca_noise, amount, "");
  table.add<P>("mirror", &P::mirror, any_value(), "");
  table.add<P>("rand_mirror", &P::rand_mirror, any_value(), "");
  table.add<P>("max_random_contrast", &P::max_random_contrast, amount, "");
  table.add<P>("max_random_illumination", &P::max_random_illumination, amount, "");
  return table;
}

bool has_crop_sizes(const P& p) { return p.min_crop_size != -1 || p.max_crop_size != -1; }

void check_ranges(const P& p) {
  check_order("min.random.scale", p.min_random_scale, "max.random.scale", p.max_random_scale);
  check_order("min.random.area", p.min_random_area, "max.random.area", p.max_random_area);
  check_order("min.img.size", p.min_img_size, "max.img.size", p.max_img_size);
  check_order("min.crop.size", static_cast<double>(p.min_crop_size), "max.crop.size",
              static_cast<double>(p.max_crop_size));
  check_order("min.aspect.ratio", p.min_aspect_ratio.value_or(0), "max.aspect.ratio",
              p.max_aspect_ratio);
  if (has_crop_sizes(p) && p.min_crop_size < 1) {
    fail(ErrorKind::kArgument, "`max.crop.size` needs a `min.crop.size` of at least 1.");
  }
}

bool varies_aspect(const P& p) {
  return p.min_aspect_ratio ? *p.min_aspect_ratio != 1 || p.max_aspect_ratio != 1
                            : p.max_aspect_ratio != 0;
}

double draw_aspect(const P& p, Dice& dice) {
  return p.min_aspect_ratio ? dice.uniform(*p.min_aspect_ratio, p.max_aspect_ratio)
                            : 1 + dice.around_zero(p.max_aspect_ratio);
}

/// In single precision, so that sizes round down as they do in MXNet.
float scaled(int64_t extent, double factor) {
  return static_cast<float>(factor) * static_cast<float>(extent);
}

bool distorts(const P& p) {
  return p.max_rotate_angle > 0 || p.rotate > 0 || p.max_shear_ratio > 0 ||
         p.min_random_scale != 1 || p.max_random_scale != 1 || p.min_img_size != 0 ||
         p.max_img_size != P{}.max_img_size || (varies_aspect(p) && !p.random_resized_crop);
}

/// Rotates, stretches and then shears.
Image distort(const Image& image, const P& p, Filter filter, Dice& dice) {
  const int64_t degrees =
      p.rotate > 0 ? p.rotate : dice.integer(-p.max_rotate_angle, p.max_rotate_angle);
  const double angle = static_cast<double>(degrees) * std::acos(-1.0) / 180;
  const double shear = dice.around_zero(p.max_shear_ratio);
  const double scale = dice.uniform(p.min_random_scale, p.max_random_scale);
  const double aspect = p.random_resized_crop ? 1 : draw_aspect(p, dice);
  const double across = 2 * scale / (1 + aspect);
  const double down = aspect * across;
  const double yx = -down * std::sin(angle);
  const double yy = down * std::cos(angle);
  const LinearMap map{across * std::cos(angle) + shear * yx, across * std::sin(angle) + shear * yy,
                      yx, yy};
  const auto side = [&](int64_t extent) {
    const double length = std::max(scaled(extent, scale), 1.0f);
    return std::clamp(length, p.min_img_size, p.max_img_size);
  };
  return warp(image, map, side(image.width()), side(image.height()), p.fill_value, filter);
}

Image take(const Image& image, Size size, bool at_random, Dice& dice) {
  if (!at_random) return image.center(size);
  const int64_t x = dice.integer(0, image.width() - size.width);
  return image.crop(x, dice.integer(0, image.height() - size.height), size);
}

/// A size with a random share of the area and random proportions, if one is found that fits.
std::optional<Size> draw_crop_size(Size whole, const P& p, Dice& dice) {
  if (p.min_random_area == 1 && p.max_random_area == 1 && !varies_aspect(p)) return std::nullopt;
  for (int attempt = 0; attempt < kCropAttempts; ++attempt) {
    const double area = static_cast<double>(whole.width * whole.height) *
                        dice.uniform(p.min_random_area, p.max_random_area);
    const double aspect = draw_aspect(p, dice);
    if (aspect < 1 / kMaxSide) continue;
    Size size{std::llround(std::sqrt(area * aspect)), std::llround(std::sqrt(area / aspect))};
    if (dice.chance(0.5)) std::swap(size.width, size.height);
    if (whole.contains(size) && size.contains({1, 1})) return size;
  }
  return std::nullopt;
}

Image enlarge_to_cover(Image image, Size size, Filter filter) {
  const auto in_step = [](int64_t extent, int64_t from, int64_t to) {
    return static_cast<int64_t>(
        scaled(extent, static_cast<double>(to) / static_cast<double>(from)));
  };
  if (image.height() < size.height) {
    const int64_t width = in_step(image.width(), image.height(), size.height);
    image = resize(image, {width, size.height}, filter);
  }
  if (image.width() < size.width) {
    const int64_t height = in_step(image.height(), image.width(), size.width);
    image = resize(image, {size.width, std::max(height, size.height)}, filter);
  }
  return image;
}

Image crop(const Image& image, const P& p, Filter filter, Dice& dice) {
  if (p.random_resized_crop) {
    const std::optional<Size> size = draw_crop_size(image.size(), p, dice);
    if (size) return resize(take(image, *size, true, dice), p.size(), filter);
  } else if (has_crop_sizes(p)) {
    const int64_t side =
        std::min({dice.integer(p.min_crop_size, p.max_crop_size), image.width(), image.height()});
    return resize(take(image, {side, side}, p.rand_crop, dice), p.size(), filter);
  }
  return take(enlarge_to_cover(image, p.size(), filter), p.size(), p.rand_crop, dice);
}

/// Small shifts are likelier than large ones, as in MXNet.
double draw_shift(int64_t most, Dice& dice) {
  const double minor = dice.around_zero(0.2);
  return static_cast<double>(most) * (minor + dice.around_zero(0.8));
}

void recolor(const Image& image, const P& p, Dice& dice) {
  const std::pair<double, void (*)(const Image&, double)> jitters[] = {
      {p.brightness, scale_brightness},
      {p.contrast, scale_contrast},
      {p.saturation, scale_saturation}};
  for (const int32_t i : dice.order(3)) {
    const auto& [reach, apply] = jitters[i];
    if (reach > 0) apply(image, 1 + dice.around_zero(reach));
  }
  const double hue = draw_shift(p.random_h, dice);
  const double lightness = draw_shift(p.random_l, dice);
  shift_hls(image, hue, lightness, draw_shift(p.random_s, dice));
  if (p.pca_noise > 0) add_lighting_noise(image, p.pca_noise, dice);
}

void augment(Sample& sample, const P& p, Dice& dice) {
  Image& image = sample.image;
  const Filter filter = choose_filter(p.inter_method, dice);
  if (p.resize > 0) image = resize_shorter_side(image, p.resize, filter);
  if (distorts(p)) image = distort(image, p, filter, dice);
  const Size padded{image.width() + 2 * p.pad, image.height() + 2 * p.pad};
  image = crop(place(image, p.pad, p.pad, padded, p.fill_value), p, filter, dice);
  recolor(image, p, dice);
  sample.is_mirrored = p.mirror || (p.rand_mirror && dice.chance(0.5));
  sample.contrast = 1 + dice.around_zero(p.max_random_contrast);
  sample.illumination = dice.around_zero(p.max_random_illumination);
}

}  // namespace

const ParamTable& classification_param_table() {
  static const ParamTable table = declare_params();
  return table;
}

std::shared_ptr<DataIterator> make_classification_iterator(const P& params) {
  check_ranges(params);
  return make_reader(params, open_records(params),
                     {params.label_width == 1 ? Shape{} : Shape{params.label_width},
                      [params](Sample& sample, Dice& dice) { augment(sample, params, dice); }});
}

}  // namespace mx::image
