// Operators that change the size of images: UpSampling, Crop and Pad.

#include <algorithm>

#include "ir/layout.h"
#include "ops/common.h"
#include "ops/layers/images.h"
#include "ops/layers/window.h"
#include "ops/registry.h"

namespace mx {
namespace {

enum class SampleType { kBilinear, kNearest };
enum class Merging { kConcat, kSum };

struct UpSamplingParams {
  int64_t scale = 1;
  int64_t channels = 0;
  SampleType type = SampleType::kNearest;
  Merging merging = Merging::kConcat;
  int64_t count = 1;

  int64_t kernel() const { return 2 * scale - scale % 2; }
};

std::vector<std::string> up_sampling_inputs(const UpSamplingParams& p) {
  if (p.type == SampleType::kBilinear) return {"data", "weight"};
  return {};
}

void up_sampling_shapes(const UpSamplingParams& p, ShapeQuery& query) {
  for (size_t i = 0; i < (p.type == SampleType::kBilinear ? 1 : query.inputs.size()); ++i) {
    if (const ShapeQuery::Known& data = query.inputs[i]) require_images("data", *data);
  }
  const ShapeQuery::Known& data = query.inputs[0];
  if (p.type != SampleType::kBilinear || !data) return;
  const int64_t channels = (*data)[1];
  if (p.channels != 0 && p.channels != channels) {
    fail(ErrorKind::kShape, "`num_filter` is ", p.channels, ", but `data` has ", channels,
         " channels.");
  }
  query.require(1, {channels, 1, p.kernel(), p.kernel()});
}

Tensor interpolate(const UpSamplingParams& p, Tensor x, Tensor weight) {
  WindowParams window;
  window.kernel = Shape(2, p.kernel());
  window.stride = Shape(2, p.scale);
  window.pad = Shape(2, p.scale / 2);
  const Shape result{x.dim(0), element_count({x.dim(1), p.scale}),
                     element_count({x.dim(2), p.scale}), x.dim(3)};
  return deconvolve(window, x, weight, x.dim(3), result);
}

/// Repeats each pixel of channels-last images.
Tensor enlarge(Tensor x, int64_t scale) {
  const Tensor pixels = reshape(x, {x.dim(0), x.dim(1), 1, x.dim(2), 1, x.dim(3)});
  const Tensor blocks =
      broadcast_to(pixels, {x.dim(0), x.dim(1), scale, x.dim(2), scale, x.dim(3)});
  return reshape(blocks, {x.dim(0), x.dim(1) * scale, x.dim(2) * scale, x.dim(3)});
}

/// What makes input number `input` as large as `first`, the channels-last result of the first.
int64_t scale_to_match(const UpSamplingParams& p, const Call& call, size_t input, Tensor first) {
  const Tensor x = call[input];
  const int64_t scale = first.dim(1) / x.dim(2);
  const Shape image = part_of(first.shape(), 1, 3);
  if (scale * x.dim(2) != image[0] || element_count({scale, x.dim(3)}) != image[1]) {
    fail(ErrorKind::kShape, "Input ", input + 1, " has dim ", x.shape(),
         ", and no whole scale makes its images ", image, " like those of input 1.");
  }
  const bool sums = p.merging == Merging::kSum;
  if (x.dim(0) != first.dim(0) || (sums && x.dim(1) != first.dim(3))) {
    fail(ErrorKind::kShape, "Input 1 has dim ", call[0].shape(), " and input ", input + 1,
         " has dim ", x.shape(), ", but they need equally many samples",
         sums ? " and channels." : ".");
  }
  return scale;
}

Tensor up_sampling(const UpSamplingParams& p, Call& call) {
  const Tensor x = to_channels_last(call[0], 4);
  if (p.type == SampleType::kBilinear) return to_channels_first(interpolate(p, x, call[1]));
  Tensors parts{enlarge(x, p.scale)};
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    const int64_t scale = scale_to_match(p, call, i, parts[0]);
    const Tensor part = enlarge(to_channels_last(call[i], 4), scale);
    if (p.merging == Merging::kSum) {
      parts[0] = parts[0] + part;
    } else {
      parts.push_back(part);
    }
  }
  return to_channels_first(concat(parts, 3));
}

struct CropParams {
  int64_t count = 1;
  Shape offset{0, 0};
  Shape size{0, 0};
  bool centered = false;
};

Shape crop_size(const CropParams& p, const Call& call) {
  if (p.count == 2) {
    require_images("crop_like", call[1].shape());
    return part_of(call[1].shape(), 2, 4);
  }
  if (p.size.size() != 2 || element_count(p.size) == 0) {
    fail(ErrorKind::kArgument, "Give `h_w` as c(width, height), or a second input of that size.");
  }
  return p.size;
}

Tensor crop(const CropParams& p, Call& call) {
  const Tensor x = call[0];
  require_images("data", x.shape());
  if (p.offset.size() != 2) fail(ErrorKind::kArgument, "`offset` must have length 2.");
  const Shape size = crop_size(p, call);
  const Shape room{x.dim(2) - size[0], x.dim(3) - size[1]};
  const Shape at = p.centered ? Shape{room[0] / 2, room[1] / 2} : p.offset;
  if (std::min(room[0], room[1]) < 0 || at[0] > room[0] || at[1] > room[1]) {
    fail(ErrorKind::kShape, "The images in `data` are ", part_of(x.shape(), 2, 4),
         ", too small for a crop of ", size,
         p.centered ? "." : text(" at `offset` = c(", at[1], ", ", at[0], ")."));
  }
  const Shape steps(4, 1);
  if (!hides_channels_last(x)) {
    return slice(x, {0, 0, at[0], at[1]}, {x.dim(0), x.dim(1), size[0], size[1]}, steps);
  }
  return to_channels_first(slice(to_channels_last(x, 4), {0, at[0], at[1], 0},
                                 {x.dim(0), size[0], size[1], x.dim(1)}, steps));
}

enum class PadMode { kConstant, kEdge, kReflect };

struct PadParams {
  PadMode mode = PadMode::kConstant;
  /// Before and after, for each axis in turn.
  Shape widths;
  double value = 0;
};

void check_pad_widths(const PadParams& p, const Shape& data) {
  if (p.widths.size() != 2 * data.size()) {
    fail(ErrorKind::kArgument, "`pad_width` has length ", p.widths.size(), ", but `data` of dim ",
         data, " needs ", 2 * data.size(), ": two for each dimension.");
  }
  for (size_t i = 0; p.mode == PadMode::kReflect && i < p.widths.size(); ++i) {
    if (p.widths[i] < data[i / 2]) continue;
    fail(ErrorKind::kShape, "`data` has dim ", data, ", so dimension ", data.size() - i / 2,
         " can be reflected by at most ", data[i / 2] - 1, ", not ", p.widths[i], ".");
  }
}

Tensor pad_with_own(PadMode mode, Tensor x, int axis, int64_t before, int64_t after) {
  if (before + after == 0) return x;
  const int64_t length = before + x.dim(axis) + after;
  // take() clamps, which repeats the edges.
  Tensor source = iota(x.builder(), length, DType::kInt64) - static_cast<double>(before);
  if (mode == PadMode::kReflect) {
    const auto last = static_cast<double>(x.dim(axis) - 1);
    source = last - apply(Fn::abs, last - apply(Fn::abs, source));
  }
  return take(x, source, axis);
}

Tensor pad(const PadParams& p, Call& call) {
  Tensor x = call[0];
  check_pad_widths(p, x.shape());
  Shape before;
  Shape after;
  for (size_t i = 0; i < p.widths.size(); ++i) (i % 2 == 0 ? before : after).push_back(p.widths[i]);
  const bool is_channels_last = hides_channels_last(x);
  if (is_channels_last) {
    x = to_channels_last(x, x.rank());
    std::rotate(before.begin() + 1, before.begin() + 2, before.end());
    std::rotate(after.begin() + 1, after.begin() + 2, after.end());
  }
  if (p.mode == PadMode::kConstant) x = pad_with(p.value, x, before, after);
  for (int axis = x.rank() - 1; p.mode != PadMode::kConstant && axis >= 0; --axis) {
    x = pad_with_own(p.mode, x, axis, before[axis], after[axis]);
  }
  return is_channels_last ? to_channels_first(x) : x;
}

}  // namespace

void declare_resizing(Registry& ops) {
  using Up = UpSamplingParams;
  ops.add<Up>("UpSampling",
              "Enlarges images by a whole factor.\n\n"
              "`\"nearest\"` repeats each pixel. Any further inputs are enlarged to the size of "
              "the first one's result, and merged with it.\n\n"
              "`\"bilinear\"` is a `Deconvolution` of each channel alone. Its second input is a "
              "learnt weight of dim `c(k, k, 1, channels)`, where `k` is `2 * scale`, less 1 for "
              "an odd scale. It starts as bilinear interpolation if its name begins with "
              "`upsampling`, as it does by default: see `mx.init.uniform()`.")
      .inputs(
          {{"data", "Images of dim `c(width, height, channels, samples)`, or a list of inputs."}})
      .variadic("num_args")
      .input_count([](const Up& p) { return static_cast<int>(p.count); })
      .fixed_inputs(up_sampling_inputs)
      .param("scale", &Up::scale, count_from(1).required(), "Multiplies the width and the height.")
      .param("num_filter", &Up::channels, count_from(0),
             "For `\"bilinear\"`, the number of channels. 0 takes it from `data`, but MXNet "
             "itself cannot run such a layer.")
      .param("sample_type", &Up::type, one_of({"bilinear", "nearest"}).required(), "The method.")
      .param("multi_input_mode", &Up::merging, one_of({"concat", "sum"}),
             "Whether several inputs have their channels joined, or are added.")
      .param("num_args", &Up::count, operand_count().required(), "The number of inputs.")
      .ignored_param("workspace", ParamKind::kInteger)
      .shapes(up_sampling_shapes)
      .define(up_sampling);

  ops.add<CropParams>("Crop",
                      "Cuts a rectangle out of each image. Its size is `h_w`, or that of the "
                      "images in a second input, which gets no gradient.")
      .inputs({{"data",
                "Images of dim `c(width, height, channels, samples)`, or a list of two inputs."}})
      .variadic("num_args")
      .input_count([](const CropParams& p) { return static_cast<int>(p.count); })
      .param("num_args", &CropParams::count, between(1, 2).required(), "The number of inputs.")
      .param("offset", &CropParams::offset, count_from(0),
             "How many pixels to skip along the width and the height.")
      .param("h_w", &CropParams::size, count_from(0), "With one input, `c(width, height)`.")
      .param("center_crop", &CropParams::centered, any_value(),
             "Whether to cut from the middle, whatever `offset` says.")
      .typing(Typing::kOwn)
      .define(crop);

  ops.add<PadParams>("Pad", "Adds a border to an array.")
      .alias("pad")
      .param("mode", &PadParams::mode, one_of({"constant", "edge", "reflect"}).required(),
             "What fills the border: `constant_value`, the nearest element, or a mirror image "
             "that does not repeat the edge.")
      .param("pad_width", &PadParams::widths, count_from(0).required(),
             "For each dimension in turn, how much to add at its end and then at its start. For "
             "images that is `c(right, left, bottom, top, 0, 0, 0, 0)`.")
      .param("constant_value", &PadParams::value, any_value(), "The value for `\"constant\"`.")
      .typing(Typing::kOwn)
      .define(pad);
}

}  // namespace mx
