#include "io/mnist_iterator.h"

#include <limits>
#include <utility>

#include "base/error.h"
#include "base/host.h"
#include "io/array_iterator.h"
#include "io/idx_file.h"

namespace mx {
namespace {

constexpr float kPixelScale = 1.0f / 256;

ParamTable declare_params() {
  using P = MnistParams;
  const double most = std::numeric_limits<int32_t>::max();
  ParamTable table;
  table.add<P>("image", &P::image, any_value(), "The file of images.");
  table.add<P>("label", &P::label, any_value(), "The file of labels.");
  table.add<P>("batch_size", &P::batch_size, between(1, most), "Samples in a batch.");
  table.add<P>("shuffle", &P::shuffle, any_value(), "Whether to shuffle, once.");
  table.add<P>("flat", &P::flat, any_value(), "Whether an image is a vector.");
  table.add<P>("seed", &P::seed, any_value(), "Fixes the shuffled order.");
  table.add<P>("silent", &P::silent, any_value(), "Whether to load without a message.");
  table.add<P>("num_parts", &P::num_parts, between(1, most), "Parts to divide the data into.");
  table.add<P>("part_index", &P::part_index, at_least(0), "The part to read, from 0.");
  table.add_ignored("data_shape", ParamKind::kIntegers);
  table.add_ignored("prefetch_buffer", ParamKind::kInteger);
  table.add_ignored("ctx", ParamKind::kText);
  table.add_ignored("dtype", ParamKind::kText);
  return table;
}

void check_files(const MnistParams& params, const Shape& images, const Shape& labels) {
  if (images.size() != 3) {
    fail(ErrorKind::kFile, "`image` must be a file of images, but \"", params.image,
         "\" holds an array of dim ", images, ".");
  }
  if (labels.size() != 1) {
    fail(ErrorKind::kFile, "`label` must be a file of labels, but \"", params.label,
         "\" holds an array of dim ", labels, ".");
  }
  if (images[0] != labels[0]) {
    fail(ErrorKind::kFile, "\"", params.image, "\" holds ", images[0], " images, but \"",
         params.label, "\" holds ", labels[0], " labels.");
  }
}

/// The rows from `first` on, as many as fill `shape`.
NDArray scaled_rows(const ByteArray& bytes, int64_t first, Shape shape, float scale) {
  NDArray array = NDArray::empty(std::move(shape));
  const int64_t count = array.size();
  const uint8_t* from = bytes.values.data() + first * (count / array.shape()[0]);
  auto* to = static_cast<float*>(array.device().host_pointer(array.address()));
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<float>(from[i]) * scale;
  return array;
}

RandomKey order_key(const MnistParams& params) {
  if (!params.shuffle) return {};
  if (!params.seed) return next_random_key();
  const auto seed = static_cast<uint64_t>(*params.seed);
  return {static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32), 0, 0};
}

}  // namespace

const ParamTable& mnist_param_table() {
  static const ParamTable table = declare_params();
  return table;
}

std::shared_ptr<DataIterator> make_mnist_iterator(const MnistParams& params) {
  if (params.part_index >= params.num_parts) {
    fail(ErrorKind::kArgument, "`part.index` counts from 0 and must be below `num.parts` (",
         params.num_parts, "), but it is ", params.part_index, ".");
  }
  const ByteArray images = read_idx_file(params.image);
  const ByteArray labels = read_idx_file(params.label);
  check_files(params, images.shape, labels.shape);

  const int64_t total = labels.shape[0];
  if (params.num_parts > total) {
    fail(ErrorKind::kArgument, "`num.parts` is ", params.num_parts, ", but there are only ", total,
         " images.");
  }
  const int64_t first = total * params.part_index / params.num_parts;
  const int64_t rows = total * (params.part_index + 1) / params.num_parts - first;
  const int64_t height = images.shape[1];
  const int64_t width = images.shape[2];
  const Shape shape = params.flat ? Shape{rows, height * width} : Shape{rows, 1, height, width};

  auto iterator = make_array_iterator(
      {{scaled_rows(images, first, shape, kPixelScale), scaled_rows(labels, first, {rows}, 1)},
       {"data", "label"}},
      params.batch_size, params.shuffle ? Shuffle::kOnce : Shuffle::kNever, order_key(params));
  if (!params.silent) {
    host::log(text("Loaded ", rows, " images from \"", params.image, "\", in batches of dim ",
                   iterator->fields()[0].shape, "."));
  }
  return iterator;
}

}  // namespace mx
