#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/params.h"
#include "io/data_iterator.h"
#include "io/image/dice.h"
#include "io/image/image.h"
#include "io/image/record_set.h"

// What the iterators for classification and for detection share. Their parameters are MXNet's, and
// are explained in R/image-iterator.R.

namespace mx::image {

struct ReaderParams {
  std::string path_imgrec;
  std::string path_imgidx;
  std::string path_imglist;
  Encoding list_encoding;
  Shape data_shape;
  int64_t batch_size = 0;
  int64_t label_width = 1;
  int64_t num_parts = 1;
  int64_t part_index = 0;
  bool shuffle = false;
  /// Without one, choices come from the process's own random sequence.
  std::optional<int64_t> seed;
  std::optional<int64_t> seed_aug;
  int64_t preprocess_threads = 4;
  int64_t prefetch_buffer = 4;
  bool verbose = true;
  std::optional<std::string> dtype;

  int64_t resize = -1;
  int64_t inter_method = 1;
  int64_t fill_value = 255;

  std::string mean_img;
  double mean_r = 0, mean_g = 0, mean_b = 0, mean_a = 0;
  /// 0 stands for 1.
  double std_r = 1, std_g = 1, std_b = 1, std_a = 1;
  double scale = 1;

  int64_t channels() const { return data_shape[0]; }
  Size size() const { return {data_shape[2], data_shape[1]}; }
};

/// No parameter that counts pixels is larger, which keeps sizes far from overflow.
constexpr double kMaxSide = 1 << 20;

template <class P>
ParamTable declare_reader_params() {
  using R = ReaderParams;
  constexpr double kMost = std::numeric_limits<int32_t>::max();
  const Constraint finite = between(-1e30, 1e30);
  ParamTable table;
  table.add<P>("path_imgrec", &R::path_imgrec, any_value(), "");
  table.add<P>("path_imgidx", &R::path_imgidx, any_value(), "");
  table.add<P>("path_imglist", &R::path_imglist, any_value(), "");
  table.add<P>("data_shape", &R::data_shape, between(1, kMaxSide).required(), "");
  table.add<P>("batch_size", &R::batch_size, between(1, kMost).required(), "");
  table.add<P>("label_width", &R::label_width, between(P{}.label_width < 0 ? -1 : 1, kMost), "");
  table.add<P>("num_parts", &R::num_parts, between(1, kMost), "");
  table.add<P>("part_index", &R::part_index, at_least(0), "");
  table.add<P>("shuffle", &R::shuffle, any_value(), "");
  table.add<P>("seed", &R::seed, any_value(), "");
  table.add<P>("seed_aug", &R::seed_aug, any_value(), "");
  table.add<P>("preprocess_threads", &R::preprocess_threads, at_least(1), "");
  table.add<P>("prefetch_buffer", &R::prefetch_buffer, at_least(0), "");
  table.add<P>("verbose", &R::verbose, any_value(), "");
  table.add<P>("dtype", &R::dtype, one_of({"float32", "float64", "float16", "uint8"}), "");
  table.add<P>("resize", &R::resize, between(-1, kMaxSide), "");
  table.add<P>("inter_method", &R::inter_method, any_value(), "");
  table.add<P>("fill_value", &R::fill_value, between(0, 255), "");
  table.add<P>("mean_img", &R::mean_img, any_value(), "");
  for (const auto& [name, field] : {std::pair{"mean_r", &R::mean_r},
                                    {"mean_g", &R::mean_g},
                                    {"mean_b", &R::mean_b},
                                    {"mean_a", &R::mean_a},
                                    {"std_r", &R::std_r},
                                    {"std_g", &R::std_g},
                                    {"std_b", &R::std_b},
                                    {"std_a", &R::std_a},
                                    {"scale", &R::scale}}) {
    table.add<P>(name, field, finite, "");
  }
  table.add_ignored("round_batch", ParamKind::kBool);
  table.add_ignored("shuffle_chunk_size", ParamKind::kInteger);
  table.add_ignored("shuffle_chunk_seed", ParamKind::kInteger);
  table.add_ignored("device_id", ParamKind::kInteger);
  table.add_ignored("aug_seq", ParamKind::kText);
  table.add_ignored("ctx", ParamKind::kText);
  return table;
}

/// A record on its way into a batch.
struct Sample {
  Image image;
  std::vector<float> labels;
  /// These three apply once the mean is subtracted.
  bool is_mirrored = false;
  double contrast = 1;
  double illumination = 0;
};

struct Recipe {
  /// Of one sample: empty for a single number.
  Shape label_shape;
  /// Brings the image to the data's shape, and the labels to theirs. Threads call it at once.
  std::function<void(Sample&, Dice&)> prepare;
};

/// Throws for parameters that do not go together.
std::shared_ptr<const RecordSet> open_records(const ReaderParams& params);
void check_order(const char* low_name, double low, const char* high_name, double high);

/// As make_sample_iterator(). The order and the augmentation follow from the seed.
std::shared_ptr<DataIterator> make_reader(const ReaderParams& params,
                                          const std::shared_ptr<const RecordSet>& records,
                                          const Recipe& recipe);

}  // namespace mx::image
