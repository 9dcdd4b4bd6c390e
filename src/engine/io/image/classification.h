#pragma once

#include "io/image/reader.h"

namespace mx::image {

struct ClassificationParams : ReaderParams {
  int64_t max_rotate_angle = 0;
  int64_t rotate = -1;
  double max_shear_ratio = 0;
  double max_aspect_ratio = 0;
  std::optional<double> min_aspect_ratio;
  double min_random_scale = 1, max_random_scale = 1;
  double min_img_size = 0, max_img_size = 1e10;
  int64_t pad = 0;

  bool rand_crop = false;
  bool random_resized_crop = false;
  double min_random_area = 1, max_random_area = 1;
  int64_t min_crop_size = -1, max_crop_size = -1;

  double brightness = 0, contrast = 0, saturation = 0;
  int64_t random_h = 0, random_s = 0, random_l = 0;
  double pca_noise = 0;

  bool mirror = false, rand_mirror = false;
  double max_random_contrast = 0, max_random_illumination = 0;
};

/// Fills a ClassificationParams.
const ParamTable& classification_param_table();

/// MXNet's ImageRecordIter.
std::shared_ptr<DataIterator> make_classification_iterator(const ClassificationParams& params);

}  // namespace mx::image
