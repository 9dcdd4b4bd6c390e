#include "io/image/detection.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/host.h"
#include "io/image/annotation.h"
#include "io/image/color.h"
#include "io/image/resample.h"

namespace mx::image {
namespace {

using P = DetectionParams;

/// Before a sample's labels come its channels, height and width, and how many labels it has.
constexpr int64_t kPrefixWidth = 4;
constexpr double kMostTrials = 10000;

struct RangeParam {
  const char* min_name;
  P::PerSampler P::*min;
  const char* max_name;
  P::PerSampler P::*max;
};

constexpr RangeParam kRanges[] = {
    {"min_crop_scales", &P::min_crop_scales, "max_crop_scales", &P::max_crop_scales},
    {"min_crop_aspect_ratios", &P::min_crop_aspect_ratios, "max_crop_aspect_ratios",
     &P::max_crop_aspect_ratios},
    {"min_crop_overlaps", &P::min_crop_overlaps, "max_crop_overlaps", &P::max_crop_overlaps},
    {"min_crop_sample_coverages", &P::min_crop_sample_coverages, "max_crop_sample_coverages",
     &P::max_crop_sample_coverages},
    {"min_crop_object_coverages", &P::min_crop_object_coverages, "max_crop_object_coverages",
     &P::max_crop_object_coverages}};

ParamTable declare_params() {
  const Constraint amount = between(0, kMaxSide);
  const Constraint share = between(0, 1);
  ParamTable table = declare_reader_params<P>();
  table.add<P>("label_pad_width", &P::label_pad_width, between(-1, kMaxSide), "");
  table.add<P>("label_pad_value", &P::label_pad_value, between(-1e30, 1e30), "");
  table.add<P>("resize_mode", &P::resize_mode, one_of({"force", "shrink", "fit"}), "");
  table.add<P>("rand_crop_prob", &P::rand_crop_prob, share, "");
  table.add<P>("num_crop_sampler", &P::num_crop_sampler, between(0, 1000), "");
  for (const RangeParam& range : kRanges) {
    table.add<P>(range.min_name, range.min, amount, "");
    table.add<P>(range.max_name, range.max, amount, "");
  }
  table.add<P>("max_crop_trials", &P::max_crop_trials, between(0, kMostTrials), "");
  table.add<P>("crop_emit_mode", &P::crop_emit_mode, one_of({"center", "overlap"}), "");
  table.add<P>("emit_overlap_thresh", &P::emit_overlap_thresh, share, "");
  table.add<P>("rand_pad_prob", &P::rand_pad_prob, share, "");
  table.add<P>("max_pad_scale", &P::max_pad_scale, between(1, kMaxSide), "");
  table.add<P>("rand_mirror_prob", &P::rand_mirror_prob, share, "");
  table.add<P>("max_random_hue", &P::max_random_hue, amount, "");
  table.add<P>("random_hue_prob", &P::random_hue_prob, share, "");
  table.add<P>("max_random_saturation", &P::max_random_saturation, amount, "");
  table.add<P>("random_saturation_prob", &P::random_saturation_prob, share, "");
  table.add<P>("max_random_illumination", &P::max_random_illumination, amount, "");
  table.add<P>("random_illumination_prob", &P::random_illumination_prob, share, "");
  table.add<P>("max_random_contrast", &P::max_random_contrast, amount, "");
  table.add<P>("random_contrast_prob", &P::random_contrast_prob, share, "");
  return table;
}

void spread(const char* name, P::PerSampler& values, int64_t samplers) {
  if (values.size() == 1) values = P::PerSampler(samplers, values[0]);
  if (static_cast<int64_t>(values.size()) == samplers) return;
  fail(ErrorKind::kArgument, "`", name, "` must have one value, or `num_crop_sampler` = ", samplers,
       " values, not ", values.size(), ".");
}

void give_each_sampler_its_values(P& p) {
  spread("max_crop_trials", p.max_crop_trials, p.num_crop_sampler);
  for (const RangeParam& range : kRanges) {
    spread(range.min_name, p.*range.min, p.num_crop_sampler);
    spread(range.max_name, p.*range.max, p.num_crop_sampler);
    for (int64_t i = 0; i < p.num_crop_sampler; ++i) {
      check_order(range.min_name, (p.*range.min)[i], range.max_name, (p.*range.max)[i]);
    }
  }
}

double real(int64_t value) { return static_cast<double>(value); }

/// Never less than a pixel.
Size scaled(Size size, double across, double down) {
  const auto side = [](int64_t extent, double factor) {
    const float length = static_cast<float>(factor) * static_cast<float>(extent);
    return std::max<int64_t>(static_cast<int64_t>(length), 1);
  };
  return {side(size.width, across), side(size.height, down)};
}

/// A rectangle of whole pixels, so that boxes move exactly as the image does.
Box as_box(int64_t x, int64_t y, Size size, Size whole) {
  const double width = real(whole.width), height = real(whole.height);
  return {real(x) / width, real(y) / height, real(x + size.width) / width,
          real(y + size.height) / height};
}

void recolor(const Image& image, const P& p, Dice& dice) {
  const auto draw = [&](double probability, double reach) {
    return dice.chance(probability) ? dice.around_zero(reach) : 0;
  };
  const double hue = draw(p.random_hue_prob, real(p.max_random_hue));
  const double lightness = draw(p.random_illumination_prob, real(p.max_random_illumination));
  shift_hls(image, hue, lightness, draw(p.random_saturation_prob, real(p.max_random_saturation)));
  const double contrast = draw(p.random_contrast_prob, p.max_random_contrast);
  if (contrast != 0) scale_brightness(image, 1 + contrast);
}

void pad(Image& image, Annotation& annotation, const P& p, Dice& dice) {
  const double scale = dice.uniform(1, p.max_pad_scale);
  const Size canvas = scaled(image.size(), scale, scale);
  const int64_t x = dice.integer(0, canvas.width - image.width());
  const int64_t y = dice.integer(0, canvas.height - image.height());
  annotation.reframe(as_box(-x, -y, canvas, image.size()));
  image = place(image, x, y, canvas, p.fill_value);
}

/// The scale is the root of the share of the area, and the aspect ratio is that of the pixels.
Size draw_crop_size(Size whole, const P& p, int32_t sampler, Dice& dice) {
  const double scale = std::clamp(
      dice.uniform(p.min_crop_scales[sampler], p.max_crop_scales[sampler]), 1 / kMaxSide, 1.0);
  const auto relative = [&](double aspect) {
    const double ratio = aspect * real(whole.height) / real(whole.width);
    return std::clamp(ratio, scale * scale, 1 / (scale * scale));
  };
  const double stretch = std::sqrt(dice.uniform(relative(p.min_crop_aspect_ratios[sampler]),
                                                relative(p.max_crop_aspect_ratios[sampler])));
  const Size size = scaled(whole, scale * stretch, scale / stretch);
  return {std::min(size.width, whole.width), std::min(size.height, whole.height)};
}

bool satisfies(const Box& frame, const Box& object, const P& p, int32_t sampler) {
  const double shared = frame.area_shared_with(object);
  const auto is_within = [&](double whole, const P::PerSampler& min, const P::PerSampler& max) {
    const double share = shared > 0 ? std::min(shared / whole, 1.0) : 0;
    return share >= min[sampler] && share <= max[sampler];
  };
  return is_within(frame.area() + object.area() - shared, p.min_crop_overlaps,
                   p.max_crop_overlaps) &&
         is_within(frame.area(), p.min_crop_sample_coverages, p.max_crop_sample_coverages) &&
         is_within(object.area(), p.min_crop_object_coverages, p.max_crop_object_coverages);
}

/// Refuses a frame that no object satisfies, or that would lose them all.
bool try_frame(const Box& frame, Annotation& annotation, const P& p, int32_t sampler) {
  std::vector<bool> kept;
  bool is_satisfied = false;
  for (size_t i = 0; i < annotation.objects(); ++i) {
    const Box object = annotation.box(i);
    is_satisfied = is_satisfied || satisfies(frame, object, p, sampler);
    kept.push_back(p.crop_emit_mode == P::Emit::kCenter
                       ? frame.holds_center_of(object)
                       : frame.area_shared_with(object) > p.emit_overlap_thresh * object.area());
  }
  const bool keeps_any = std::find(kept.begin(), kept.end(), true) != kept.end();
  if (!kept.empty() && !(is_satisfied && keeps_any)) return false;
  annotation.keep(kept);
  annotation.reframe(frame);
  return true;
}

/// As for SSD (Liu et al., 2016). If no sampler finds a crop, the image stays whole.
void crop(Image& image, Annotation& annotation, const P& p, Dice& dice) {
  for (const int32_t sampler : dice.order(static_cast<int32_t>(p.num_crop_sampler))) {
    for (int trial = 0; trial < p.max_crop_trials[sampler]; ++trial) {
      const Size size = draw_crop_size(image.size(), p, sampler, dice);
      const int64_t x = dice.integer(0, image.width() - size.width);
      const int64_t y = dice.integer(0, image.height() - size.height);
      if (!try_frame(as_box(x, y, size, image.size()), annotation, p, sampler)) continue;
      image = image.crop(x, y, size);
      return;
    }
  }
}

Size final_size(Size size, const P& p) {
  if (p.resize_mode == P::ResizeMode::kForce) return p.size();
  if (p.resize_mode == P::ResizeMode::kShrink && p.size().contains(size)) return size;
  const double scale =
      std::min(real(p.size().width) / real(size.width), real(p.size().height) / real(size.height));
  return scaled(size, scale, scale);
}

std::vector<float> label_row(const Image& image, const std::vector<float>& labels, const P& p) {
  std::vector<float> row{static_cast<float>(image.channels()), static_cast<float>(image.height()),
                         static_cast<float>(image.width()), static_cast<float>(labels.size())};
  row.resize(kPrefixWidth + p.label_pad_width, static_cast<float>(p.label_pad_value));
  std::copy(labels.begin(), labels.end(), row.begin() + kPrefixWidth);
  return row;
}

void augment(Sample& sample, const P& p, Dice& dice) {
  if (static_cast<int64_t>(sample.labels.size()) > p.label_pad_width) {
    fail(ErrorKind::kShape, "It has ", sample.labels.size(), " labels, but `label.pad.width` is ",
         p.label_pad_width, ".");
  }
  Image& image = sample.image;
  Annotation annotation(std::move(sample.labels));
  const Filter filter = choose_filter(p.inter_method, dice);
  if (p.resize > 0) image = resize_shorter_side(image, p.resize, filter);
  recolor(image, p, dice);
  if (dice.chance(p.rand_mirror_prob)) {
    image = mirror(image);
    annotation.mirror();
  }
  if (dice.chance(p.rand_pad_prob)) pad(image, annotation, p, dice);
  if (dice.chance(p.rand_crop_prob)) crop(image, annotation, p, dice);
  image = resize(image, final_size(image.size(), p), filter);
  sample.labels = label_row(image, annotation.labels(), p);
  image = place(image, 0, 0, p.size(), 0);
}

/// Over the whole file, so that every part has the same shape.
int64_t most_labels(const RecordSet& records) {
  size_t most = 0;
  for (int64_t i = 0; i < records.size(); ++i) {
    records.read(i, [&](ImageRecord& record) { most = std::max(most, record.labels.size()); });
    host::check_interrupt();
  }
  return static_cast<int64_t>(most);
}

}  // namespace

const ParamTable& detection_param_table() {
  static const ParamTable table = declare_params();
  return table;
}

std::shared_ptr<DataIterator> make_detection_iterator(const P& params) {
  P p = params;
  give_each_sampler_its_values(p);
  if (p.label_width == 0) p.label_width = kAnyWidth;
  const auto records = open_records(p);
  if (p.label_pad_width <= 0) {
    p.label_pad_width = p.label_width == kAnyWidth ? most_labels(*records) : p.label_width;
  }
  return make_reader(p, records,
                     {{kPrefixWidth + p.label_pad_width},
                      [p](Sample& sample, Dice& dice) { augment(sample, p, dice); }});
}

}  // namespace mx::image
