#pragma once

#include "io/image/list_file.h"
#include "io/image/reader.h"

namespace mx::image {

struct DetectionParams : ReaderParams {
  enum class Emit { kCenter, kOverlap };
  enum class ResizeMode { kForce, kShrink, kFit };
  /// One value for all the crop samplers, or one for each.
  using PerSampler = std::vector<double>;

  DetectionParams() {
    path_imgrec = "./data/imgrec.rec";
    label_width = kAnyWidth;
    fill_value = 127;
    std_r = std_g = std_b = std_a = 0;
  }

  int64_t label_pad_width = 0;
  double label_pad_value = -1;
  ResizeMode resize_mode = ResizeMode::kForce;

  double rand_crop_prob = 0;
  int64_t num_crop_sampler = 1;
  PerSampler min_crop_scales{0}, max_crop_scales{1};
  PerSampler min_crop_aspect_ratios{1}, max_crop_aspect_ratios{1};
  PerSampler min_crop_overlaps{0}, max_crop_overlaps{1};
  PerSampler min_crop_sample_coverages{0}, max_crop_sample_coverages{1};
  PerSampler min_crop_object_coverages{0}, max_crop_object_coverages{1};
  PerSampler max_crop_trials{25};
  Emit crop_emit_mode = Emit::kCenter;
  double emit_overlap_thresh = 0.3;

  double rand_pad_prob = 0, max_pad_scale = 1;
  double rand_mirror_prob = 0;
  int64_t max_random_hue = 0, max_random_saturation = 0, max_random_illumination = 0;
  double max_random_contrast = 0;
  double random_hue_prob = 0, random_saturation_prob = 0, random_illumination_prob = 0;
  double random_contrast_prob = 0;
};

/// Fills a DetectionParams.
const ParamTable& detection_param_table();

/// MXNet's ImageDetRecordIter.
std::shared_ptr<DataIterator> make_detection_iterator(const DetectionParams& params);

}  // namespace mx::image
