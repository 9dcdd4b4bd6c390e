#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/image/resample.h"
#include "io/sample_iterator.h"

// Single images of any size and kind as the samples of a network. R/image-inputs.R explains the
// settings.

namespace mx::image {

struct Preprocessing {
  Size size;
  /// What an image is resized to, unless `shorter_side` is positive.
  Size resized;
  int64_t shorter_side = 0;
  Filter filter = Filter::kLinear;
  bool rounds_margin_down = false;
  /// For each channel, of which there are 1 or 3, and for levels from 0 to 1.
  std::vector<double> mean;
  std::vector<double> deviation;

  bool crops_at_random = false;
  bool mirrors_at_random = false;
};

/// Whether a file can be opened, and starts as a JPEG or a PNG does.
bool is_photo(const std::string& path);

/// A JPEG or PNG file, upright and with its own channels. An error names the file.
Image read_photo(const std::string& path);

/// From levels between 0 and 1, with a plane for each channel and the columns in turn, as R has
/// them. Two channels are grey and alpha. The image has 16 bits only if 8 would lose something.
Image from_planes(const double* levels, Size size, int64_t channels);

/// Sets the plan's `data_shape` and `read`. Threads call `photo` at once, with a sample's number.
void plan_photos(SamplePlan& plan, const Preprocessing& preprocessing,
                 std::function<Image(int64_t)> photo);

}  // namespace mx::image
