#include "io/image/reader.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/host.h"
#include "io/image/codec.h"
#include "io/image/resample.h"
#include "io/params_file.h"
#include "io/prefetcher.h"

namespace mx::image {
namespace {

/// Whatever `prefetch_buffer` says, batches beyond the first two wait in no more memory than this.
constexpr int64_t kMaxBufferBytes = int64_t{1} << 29;

enum Stream : uint32_t { kOrderStream, kAugmentationStream };

float* floats_of(const NDArray& array) {
  return static_cast<float*>(array.device().host_pointer(array.address()));
}

RandomKey key_of(int64_t seed) {
  const auto bits = static_cast<uint64_t>(seed);
  return {static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32), 0, 0};
}

Shape with_first(int64_t extent, Shape shape) {
  shape.insert(shape.begin(), extent);
  return shape;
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

class Reader final : public DataIterator {
 public:
  Reader(const ReaderParams& params, std::shared_ptr<const RecordSet> records, Recipe recipe,
         Normalizer normalizer, const RandomKey& key)
      : params_(params),
        records_(std::move(records)),
        recipe_(std::move(recipe)),
        normalizer_(std::move(normalizer)),
        key_(key),
        first_(records_->size() * params.part_index / params.num_parts),
        count_(records_->size() * (params.part_index + 1) / params.num_parts - first_),
        batches_(ceil_div(count_, params.batch_size)),
        fields_{{"data", with_first(params.batch_size, params.data_shape)},
                {"label", with_first(params.batch_size, recipe_.label_shape)}} {
    const int64_t bytes = 4 * (element_count(fields_[0].shape) + element_count(fields_[1].shape));
    const int64_t affordable = std::max<int64_t>(kMaxBufferBytes / bytes, 2);
    depth_ = std::min({params.prefetch_buffer + 1, affordable, batches_});
    for (const Field& field : fields_) {
      buffers_.push_back(NDArray::empty(with_first(depth_, field.shape)));
      starts_.push_back(floats_of(buffers_.back()));
    }
  }

  const std::vector<Field>& fields() const override { return fields_; }
  std::optional<int64_t> batch_count() const override { return batches_; }

  /// An epoch that was not begun does not count, so a spare reset changes nothing.
  void reset() override { reset_for_rows(0, params_.batch_size); }

  void reset_for_rows(int64_t begin, int64_t end) override {
    if (prefetcher_) ++epoch_;
    prefetcher_.reset();
    upcoming_ = 0;
    has_batch_ = false;
    first_row_ = begin;
    end_row_ = end;
  }

  Position position() const override { return {key_, epoch_ + (prefetcher_ ? 1 : 0)}; }

  void seek(const Position& position) override {
    reset();
    key_ = position.key;
    epoch_ = static_cast<uint32_t>(position.shuffles);
  }

  void fix_order(bool is_fixed) override { is_order_fixed_ = is_fixed; }

  bool next() override {
    has_batch_ = false;
    if (upcoming_ == batches_) return false;
    if (!prefetcher_) begin_epoch();
    const std::exception_ptr failure = prefetcher_->wait_for(upcoming_);
    ++upcoming_;
    if (failure) std::rethrow_exception(failure);
    has_batch_ = true;
    return true;
  }

  int64_t padding() const override {
    return has_batch_ ? std::max<int64_t>(upcoming_ * params_.batch_size - count_, 0) : 0;
  }

  void read(size_t field, const NDArray& destination) override {
    if (!has_batch_) {
      fail(ErrorKind::kArgument,
           "The iterator is not at a batch: read one only after `$iter.next()` has returned TRUE.");
    }
    ensure(field < fields_.size() && destination.size() == buffers_[field].size() / depth_,
           "a batch is read into an array of its size");
    destination.write(row_of(field, upcoming_ - 1, 0), DType::kFloat32);
  }

 private:
  void begin_epoch() {
    order_.resize(count_);
    std::iota(order_.begin(), order_.end(), static_cast<int32_t>(first_));
    if (params_.shuffle) shuffle(order_, philox(key_, kOrderStream, is_order_fixed_ ? 0 : epoch_));
    const RandomKey key =
        philox(params_.seed_aug ? key_of(*params_.seed_aug) : key_, kAugmentationStream, epoch_);
    prefetcher_.emplace(
        Prefetcher::Plan{batches_, params_.batch_size, depth_, params_.preprocess_threads,
                         [this, key](int64_t batch, int64_t row) { fill(batch, row, key); }});
  }

  float* row_of(size_t field, int64_t batch, int64_t row) const {
    const int64_t width = buffers_[field].size() / (depth_ * params_.batch_size);
    return starts_[field] + (batch % depth_ * params_.batch_size + row) * width;
  }

  void fill(int64_t batch, int64_t row, const RandomKey& key) const {
    if (row < first_row_ || row >= end_row_) return;
    const int64_t number = order_[(batch * params_.batch_size + row) % count_];
    records_->read(number, [&](ImageRecord& record) {
      Sample sample{decode(record.image, params_.channels()), std::move(record.labels)};
      Dice dice(key, number);
      recipe_.prepare(sample, dice);
      ensure(sample.image.size() == params_.size() &&
                 static_cast<int64_t>(sample.labels.size()) == element_count(recipe_.label_shape),
             "a prepared sample fits its batch");
      normalizer_.write(sample, row_of(0, batch, row));
      std::copy(sample.labels.begin(), sample.labels.end(), row_of(1, batch, row));
    });
  }

  ReaderParams params_;
  std::shared_ptr<const RecordSet> records_;
  Recipe recipe_;
  Normalizer normalizer_;
  RandomKey key_;
  /// This part's records.
  int64_t first_, count_;
  int64_t batches_;
  std::vector<Field> fields_;
  /// For each field, a ring of `depth_` batches.
  int64_t depth_ = 0;
  std::vector<NDArray> buffers_;
  std::vector<float*> starts_;

  uint32_t epoch_ = 0;
  bool is_order_fixed_ = false;
  int64_t upcoming_ = 0;
  /// The rows of each batch that are decoded.
  int64_t first_row_ = 0;
  int64_t end_row_ = params_.batch_size;
  bool has_batch_ = false;
  std::vector<int32_t> order_;
  /// Last, so that its threads end before anything that they use.
  std::optional<Prefetcher> prefetcher_;
};

/// Over the whole file, since every part must subtract the same.
NDArray mean_of_images(ReaderParams params, const std::shared_ptr<const RecordSet>& records,
                       const Recipe& recipe, const RandomKey& key) {
  params.num_parts = params.batch_size = 1;
  params.part_index = 0;
  params.prefetch_buffer = 2 * params.preprocess_threads;
  params.shuffle = false;
  Reader reader(params, records, recipe, {}, key);
  NDArray image = NDArray::empty(params.data_shape);
  const float* pixels = floats_of(image);
  std::vector<double> sums(image.size());
  while (reader.next()) {
    reader.read(0, image);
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
  return std::make_shared<Reader>(params, records, recipe, Normalizer(params, std::move(mean)),
                                  key);
}

}  // namespace mx::image
