#include <algorithm>
#include <cmath>
#include <utility>

#include "bindings/io.h"
#include "bindings/module.h"
#include "io/file.h"
#include "io/image/photos.h"
#include "io/image/reader.h"

// The iterators behind the methods of input_source() in R. Each takes a `label` that may be NULL,
// and `settings` with the `batch_size` and whether to `shuffle`.

namespace mx::r {
namespace {

SamplePlan plan_for(R_xlen_t count, SEXP settings) {
  SamplePlan plan;
  plan.count = count;
  plan.batch_size = as_count(element(settings, "batch_size"), "batch.size", 1);
  plan.shuffle = as_flag(element(settings, "shuffle"), "shuffle");
  if (plan.shuffle) plan.key = next_random_key();
  plan.batches_ahead = 2;
  return plan;
}

SEXP iterator_of(SamplePlan plan, SEXP label) {
  if (label != R_NilValue) plan.add_labels(as_ndarray(label, "label", Context{}));
  return kIteratorHandle.wrap(make_sample_iterator(std::move(plan)));
}

std::vector<double> finite_numbers(SEXP values, const char* name) {
  if (!is_numeric(values)) reject(values, name, "finite numbers");
  std::vector<double> numbers(XLENGTH(values));
  for (R_xlen_t i = 0; i < XLENGTH(values); ++i) {
    numbers[i] = number_at(values, i);
    if (!std::isfinite(numbers[i])) reject(values, name, "finite numbers");
  }
  return numbers;
}

image::Preprocessing as_preprocessing(SEXP settings) {
  const auto at = [&](const char* name) { return element(settings, name); };
  const auto sides = [&](const char* name, size_t least) {
    Shape shape = as_shape(at(name), name);
    const auto is_too_long = [](int64_t side) {
      return static_cast<double>(side) > image::kMaxSide;
    };
    if (shape.size() < least || shape.size() > 2 ||
        std::any_of(shape.begin(), shape.end(), is_too_long)) {
      reject(at(name), name, "a width and a height in pixels");
    }
    return shape;
  };
  image::Preprocessing p;
  const Shape size = sides("size", 2);
  const Shape resize = sides("resize", 1);
  p.size = {size[1], size[0]};
  p.resized = {resize.back(), resize[0]};
  if (resize.size() == 1) p.shorter_side = resize[0];
  if (!p.resized.contains(p.size)) reject(at("resize"), "resize", "at least `size`");
  p.filter = static_cast<image::Filter>(
      as_choice(at("filter"), "filter", {"nearest", "bilinear", "bicubic", "box", "lanczos"}));
  p.rounds_margin_down = as_choice(at("centering"), "centering", {"round", "floor"}) == 1;
  p.mean = finite_numbers(at("mean"), "mean");
  p.deviation = finite_numbers(at("std"), "std");
  if (p.mean.size() != 1 && p.mean.size() != 3) reject(at("mean"), "mean", "1 or 3 numbers");
  if (p.deviation.size() != p.mean.size() ||
      std::count(p.deviation.begin(), p.deviation.end(), 0.0) > 0) {
    reject(at("std"), "std", "a number other than 0 for each channel");
  }
  p.crops_at_random = as_flag(at("crops_at_random"), "crops_at_random");
  p.mirrors_at_random = as_flag(at("mirrors_at_random"), "mirrors_at_random");
  return p;
}

image::Image as_image(SEXP array) {
  Shape shape = TYPEOF(array) == REALSXP ? shape_of(array) : Shape{};
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  if (shape.size() != 3 || shape[0] < 1 || shape[0] > 4) reject(array, "image", "an image");
  return image::from_planes(REAL(array), {shape[1], shape[2]}, shape[0]);
}

/// `photos` are file names, or a list of arrays.
SEXP iterator_over_photos(SEXP photos, SEXP label, SEXP settings) {
  SamplePlan plan = plan_for(Rf_xlength(photos), settings);
  // Each holds a whole photo, which may take hundreds of megabytes.
  plan.threads = 16;
  const image::Preprocessing preprocessing = as_preprocessing(settings);
  if (TYPEOF(photos) == STRSXP) {
    std::vector<std::string> paths(plan.count);
    for (R_xlen_t i = 0; i < plan.count; ++i) {
      paths[i] = as_path(Protected(Rf_ScalarString(STRING_ELT(photos, i))), "file");
    }
    image::plan_photos(plan, preprocessing, [paths = std::move(paths)](int64_t number) {
      return image::read_photo(paths[number]);
    });
  } else {
    std::vector<image::Image> images;
    for (SEXP array : as_list(photos, "images")) images.push_back(as_image(array));
    image::plan_photos(plan, preprocessing,
                       [images = std::move(images)](int64_t number) { return images[number]; });
  }
  return iterator_of(std::move(plan), label);
}

SEXP file_is_photo(SEXP path) { return to_r(image::is_photo(as_path(path, "file"))); }

/// Over these `rows`, counted from 1, of a file of float32 vectors. `settings` has its `path`, a
/// `center` to take from each vector, and the `scale` to divide the rest by.
SEXP iterator_over_features(SEXP rows, SEXP label, SEXP settings) {
  SamplePlan plan = plan_for(Rf_xlength(rows), settings);
  const std::vector<double> center = finite_numbers(element(settings, "center"), "center");
  plan.data_shape = {static_cast<int64_t>(center.size())};
  // Handing a row to another thread would take longer than reading it.
  plan.threads = 0;
  plan.read = [file = std::make_shared<InputFile>(as_path(element(settings, "path"), "path")),
               places = finite_numbers(rows, "rows"), center,
               gain = 1 / as_number(element(settings, "scale"), "scale")](
                  int64_t number, const RandomKey& /*key*/, float* data, float* /*label*/) {
    const size_t bytes = center.size() * sizeof(float);
    file->read_at((static_cast<uint64_t>(places[number]) - 1) * bytes, data, bytes);
    for (size_t i = 0; i < center.size(); ++i) {
      data[i] = static_cast<float>((data[i] - center[i]) * gain);
    }
  };
  return iterator_of(std::move(plan), label);
}

const Module kModule("samples", {MX_FUNCTION(iterator_over_photos), MX_FUNCTION(file_is_photo),
                                 MX_FUNCTION(iterator_over_features)});

}  // namespace
}  // namespace mx::r
