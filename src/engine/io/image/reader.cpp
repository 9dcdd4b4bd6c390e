#include "io/image/reader.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/host.h"
#include "io/image/codec.h"
#include "io/image/resample.h"
#include "io/params_file.h"
#include "io/sample_iterator.h"

namespace mx::image {
namespace {

float* floats_of(const NDArray& array) {
  return static_cast<float*>(array.device().host_pointer(array.address()));
}

RandomKey key_of(int64_t seed) {
  const auto bits = static_cast<uint64_t>(seed);
  return {static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32), 0, 0};
}

/// Turns a sample's pixels into planes of floats. By default they keep their values and places.
class Normalizer {
 public:
  Normalizer() = default;

  /// A mean image, if there is one, takes the place of the channels' means.
  Normalizer(const ReaderParams& p, std::vector<float> mean_image)
      : is_raw_(false),
        keeps_values_(p.dtype == "uint8"),
        means_{p.mean_r, p.mean_g, p.mean_b, p.mean_a},
        scales_{p.std_r, p.std_g, p.std_b, p.std_a},
        mean_image_(std::move(mean_image)) {
    for (double& scale : scales_) scale = p.scale / (scale == 0 ? 1 : scale);
  }

  void write(const Sample& sample, float* to) const {
    const Image& image = sample.image;
    const int64_t width = image.width();
    const int64_t channels = image.channels();
    std::vector<float> flat_mean(width);
    for (int64_t c = 0; c < channels; ++c) {
      const auto gain = static_cast<float>(keeps_values_ ? 1 : scales_[c] * sample.contrast);
      const auto bias = static_cast<float>(keeps_values_ ? 0 : scales_[c] * sample.illumination);
      flat_mean.assign(width, static_cast<float>(keeps_values_ ? 0 : means_[c]));
      for (int64_t y = 0; y < image.height(); ++y, to += width) {
        const float* mean = keeps_values_ || mean_image_.empty()
                                ? flat_mean.data()
                                : mean_image_.data() + (c * image.height() + y) * width;
        with_level_type(image, [&](auto level) {
          const auto* from = image.row<decltype(level)>(y) + c;
          for (int64_t x = 0; x < width; ++x) {
            to[x] = (static_cast<float>(from[x * channels]) - mean[x]) * gain + bias;
          }
        });
        if (sample.is_mirrored && !is_raw_) std::reverse(to, to + width);
      }
    }
  }

 private:
  bool is_raw_ = true;
  bool keeps_values_ = true;
  std::array<double, 4> means_{};
  std::array<double, 4> scales_{};
  std::vector<float> mean_image_;
};

std::shared_ptr<DataIterator> read_records(const ReaderParams& params,
                                           const std::shared_ptr<const RecordSet>& records,
                                           const Recipe& recipe, Normalizer normalizer,
                                           const RandomKey& key) {
  SamplePlan plan;
  plan.first = records->size() * params.part_index / params.num_parts;
  plan.count = records->size() * (params.part_index + 1) / params.num_parts - plan.first;
  plan.batch_size = params.batch_size;
  plan.data_shape = params.data_shape;
  plan.label_shape = recipe.label_shape;
  plan.shuffle = params.shuffle;
  plan.key = key;
  if (params.seed_aug) plan.read_key = key_of(*params.seed_aug);
  plan.threads = params.preprocess_threads;
  plan.batches_ahead = params.prefetch_buffer;
  plan.read = [records, recipe, normalizer = std::move(normalizer), size = params.size(),
               channels = params.channels()](int64_t number, const RandomKey& epoch_key,
                                             float* data, float* label) {
    records->read(number, [&](ImageRecord& record) {
      Sample sample{decode(record.image, channels), std::move(record.labels)};
      Dice dice(epoch_key, number);
      recipe.prepare(sample, dice);
      ensure(sample.image.size() == size &&
                 static_cast<int64_t>(sample.labels.size()) == element_count(recipe.label_shape),
             "a prepared sample fits its batch");
      normalizer.write(sample, data);
      std::copy(sample.labels.begin(), sample.labels.end(), label);
    });
  };
  return make_sample_iterator(std::move(plan));
}

/// Over the whole file, since every part must subtract the same.
NDArray mean_of_images(ReaderParams params, const std::shared_ptr<const RecordSet>& records,
                       const Recipe& recipe, const RandomKey& key) {
  params.num_parts = params.batch_size = 1;
  params.part_index = 0;
  params.prefetch_buffer = 2 * params.preprocess_threads;
  params.shuffle = false;
  const auto reader = read_records(params, records, recipe, {}, key);
  NDArray image = NDArray::empty(params.data_shape);
  const float* pixels = floats_of(image);
  std::vector<double> sums(image.size());
  while (reader->next()) {
    reader->read(0, image);
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += pixels[i];
    host::check_interrupt();
  }
  for (double& sum : sums) sum /= static_cast<double>(records->size());
  image.write(sums.data(), DType::kFloat64);
  return image;
}

std::vector<float> load_mean_image(const ReaderParams& params) {
  const std::vector<NDArray> arrays = load_arrays(params.mean_img).arrays;
  if (arrays.size() != 1) {
    fail(ErrorKind::kFile, "The mean image \"", params.mean_img, "\" must hold one array, not ",
         arrays.size(), ".");
  }
  if (arrays[0].shape() != params.data_shape) {
    fail(ErrorKind::kShape, "The mean image \"", params.mean_img, "\" has dim ", arrays[0].shape(),
         ", but `data.shape` is ", params.data_shape, ". Name a new file to have it computed.");
  }
  return arrays[0].to_vector();
}

}  // namespace

void check_order(const char* low_name, double low, const char* high_name, double high) {
  if (low <= high) return;
  fail(ErrorKind::kArgument, "`", low_name, "` (", low, ") must not exceed `", high_name, "` (",
       high, ").");
}

std::shared_ptr<const RecordSet> open_records(const ReaderParams& params) {
  if (params.path_imgrec.empty()) {
    fail(ErrorKind::kArgument, "`path.imgrec`, the file of images, is required.");
  }
  if (params.data_shape.size() != 3 || params.channels() == 2 || params.channels() > 4) {
    fail(ErrorKind::kShape,
         "`data.shape` must be c(width, height, channels) with 1, 3 or 4 channels, not ",
         params.data_shape, ".");
  }
  check_inter_method(params.inter_method);
  if (params.part_index >= params.num_parts) {
    fail(ErrorKind::kArgument, "`part.index` counts from 0, so with ", params.num_parts,
         " part(s) it cannot be ", params.part_index, ".");
  }
  auto records =
      std::make_shared<const RecordSet>(params.path_imgrec, params.path_imgidx, params.path_imglist,
                                        params.list_encoding, params.label_width);
  if (params.num_parts > records->size()) {
    fail(ErrorKind::kArgument, "`num.parts` is ", params.num_parts, ", but \"", records->path(),
         "\" has only ", records->size(), " images.");
  }
  return records;
}

std::shared_ptr<DataIterator> make_reader(const ReaderParams& params,
                                          const std::shared_ptr<const RecordSet>& records,
                                          const Recipe& recipe) {
  const RandomKey key = params.seed ? key_of(*params.seed) : next_random_key();
  std::vector<float> mean;
  if (!params.mean_img.empty()) {
    if (!file_exists(params.mean_img)) {
      if (params.verbose) {
        host::log(
            text("Writing the mean of ", records->size(), " images to \"", params.mean_img, "\"."));
      }
      save_arrays(params.mean_img, {{mean_of_images(params, records, recipe, key)}, {"mean_img"}});
    }
    mean = load_mean_image(params);
  }
  return read_records(params, records, recipe, Normalizer(params, std::move(mean)), key);
}

}  // namespace mx::image
