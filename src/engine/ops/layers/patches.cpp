// Operators on the patches under a sliding window: im2col, col2im and Correlation.

#include <algorithm>

#include "ir/layout.h"
#include "ops/common.h"
#include "ops/layers/images.h"
#include "ops/layers/window.h"
#include "ops/registry.h"

namespace mx {
namespace {

/// Where the patches of channels-first images lie.
struct Patches {
  /// For each axis of the images, the padding at either end.
  Shape pad;
  Shape padded;
  /// The padded images as [channels of all samples, pixels].
  Shape planes;
  /// [samples, channels * taps, windows].
  Shape columns;
  /// [taps, windows], within one plane.
  Tensor pixels;
};

Patches find_patches(Builder& builder, const WindowParams& p, const Shape& images) {
  const int rank = static_cast<int>(images.size());
  const int axes = rank - 2;
  Shape channels_last = images;
  std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());
  const Window window = slide_window(p, channels_last, Convention::kValid);
  Shape pad{0, 0};
  pad.insert(pad.end(), window.pad.end() - axes, window.pad.end());
  Shape padded = images;
  for (int axis = 2; axis < rank; ++axis) padded[axis] += 2 * pad[axis];
  const Shape planes{element_count(padded, 0, 2), element_count(padded, 2, rank)};

  Tensor pixels = constant(builder, 0, {}, DType::kInt64);
  for (int axis = 0; axis < axes; ++axis) {
    const int i = axis + 3 - axes;
    const Tensor tap = positions_along(builder, window.kernel[i], axis, 2 * axes);
    const Tensor place = positions_along(builder, window.output[i], axes + axis, 2 * axes);
    pixels = pixels * static_cast<double>(padded[axis + 2]) +
             tap * static_cast<double>(window.dilate[i]) +
             place * static_cast<double>(window.stride[i]);
  }
  const int64_t taps = element_count(p.kernel);
  const Shape columns{images[0], element_count({images[1], taps}), pixels.size() / taps};
  return {pad, padded, planes, columns, pixels};
}

Tensor images_to_columns(const WindowParams& p, Call& call) {
  check_images(p, call[0].shape());
  const Patches patches = find_patches(call.builder, p, call[0].shape());
  const Tensor planes = reshape(pad_with(0, call[0], patches.pad, patches.pad), patches.planes);
  return reshape(take(planes, patches.pixels, 1), patches.columns);
}

struct FoldParams : WindowParams {
  Shape image;
};

Tensor columns_to_images(const FoldParams& p, Call& call) {
  const Tensor x = call[0];
  const int64_t taps = element_count(p.kernel);
  if (p.image.size() != p.kernel.size()) {
    fail(ErrorKind::kArgument, "`output_size` has length ", p.image.size(),
         ", but `kernel` has length ", p.kernel.size(), ".");
  }
  if (x.rank() != 3 || x.dim(1) % taps != 0) {
    fail(ErrorKind::kShape, "`data` has dim ", x.shape(), ", but needs windows x (a multiple of ",
         taps, ") x samples.");
  }
  Shape images{x.dim(0), x.dim(1) / taps};
  images.insert(images.end(), p.image.begin(), p.image.end());
  check_images(p, images);
  const Patches patches = find_patches(call.builder, p, images);
  if (x.shape() != patches.columns) {
    fail(ErrorKind::kShape, "`data` has dim ", x.shape(), ", but an `output_size` of ", p.image,
         " has ", patches.columns[2], " windows.");
  }
  const Tensor padded = reshape(sum_into_pixels(x, patches.pixels, patches.planes), patches.padded);
  if (patches.padded == images) return padded;
  return slice(padded, patches.pad, images, Shape(images.size(), 1));
}

template <class Params>
Declaration<Params> add_window_params(Declaration<Params> op) {
  return op
      .param("kernel", &Params::kernel, count_from(1).required(),
             "The size of a window: `width`, `c(width, height)` or `c(width, height, depth)`.")
      .param("stride", &Params::stride, count_from(1), kStrideHelp)
      .param("dilate", &Params::dilate, count_from(1), kDilateHelp)
      .param("pad", &Params::pad, count_from(0), kZeroPadHelp);
}

struct CorrelationParams {
  int64_t kernel = 1;
  int64_t reach = 1;
  int64_t stride = 1;
  int64_t shift_stride = 1;
  int64_t pad = 0;
  bool multiplies = true;
};

/// Compares a [samples, rows, columns, 1, channels] with the pixels [rows, columns, shifts] of
/// b [samples, pixels, channels], and sums over the channels.
Tensor compare_pixels(bool multiplies, Tensor a, Tensor b, Tensor pixels) {
  const Tensor shifted = take(b, pixels, 1);
  const Tensor result = sum(multiplies ? a * shifted : apply(Fn::abs, a - shifted), {4});
  // Shifting b again spares training a copy of it for each of hundreds of shifts.
  return with_gradient(result, {a, b}, [=](Tensor g) -> Tensors {
    const Tensor again = take(b, pixels, 1);
    const Tensor to_a = multiplies ? g * again : where(apply(Fn::greater_equal, a, again), g, -g);
    return {sum(to_a, {3}), sum_into_pixels(multiplies ? g * a : -to_a, pixels, b.shape())};
  });
}

/// Channels-last, with a channel for each shift, over the pixels that no shift takes outside.
Tensor compare_shifts(const CorrelationParams& p, Tensor a, Tensor b) {
  Builder& builder = a.builder();
  const int64_t rows = a.dim(1) - 2 * p.reach;
  const int64_t columns = a.dim(2) - 2 * p.reach;
  const int64_t shifts = p.reach / p.shift_stride * 2 + 1;
  const auto width = static_cast<double>(a.dim(2));
  const auto step = static_cast<double>(p.shift_stride);
  const Tensor inside =
      reshape(slice(a, {0, p.reach, p.reach, 0}, {a.dim(0), rows, columns, a.dim(3)}, Shape(4, 1)),
              {a.dim(0), rows, columns, 1, a.dim(3)});
  const Tensor others = reshape(b, {b.dim(0), b.dim(1) * b.dim(2), b.dim(3)});
  const Tensor offsets = positions_along(builder, rows, 0, 3) * width +
                         positions_along(builder, columns, 1, 3) +
                         positions_along(builder, shifts, 2, 3) * step;
  const auto first = static_cast<double>(p.reach % p.shift_stride);
  Tensors parts;
  for (int64_t down = 0; down < shifts; ++down) {
    const Tensor pixels = offsets + ((first + static_cast<double>(down) * step) * width + first);
    parts.push_back(compare_pixels(p.multiplies, inside, others, pixels));
  }
  return reshape(concat(parts, 3), {a.dim(0), rows, columns, shifts * shifts});
}

Tensor correlation(const CorrelationParams& p, Call& call) {
  require_images("data1", call[0].shape());
  if (p.kernel % 2 == 0) {
    fail(ErrorKind::kArgument, "`kernel_size` must be odd, not ", p.kernel, ".");
  }
  const Tensor a = pad_channels_last(to_channels_last(call[0], 4), {p.pad, p.pad});
  const Tensor b = pad_channels_last(to_channels_last(call[1], 4), {p.pad, p.pad});
  if (const int64_t needed = p.kernel + 2 * p.reach; std::min(a.dim(1), a.dim(2)) < needed) {
    fail(ErrorKind::kShape, "The images are ", part_of(a.shape(), 1, 3),
         " with their padding, but `kernel_size` and `max_displacement` need sides of ", needed,
         ".");
  }
  const Tensor pixels = compare_shifts(p, a, b);
  WindowParams patch;
  patch.kernel = Shape(2, p.kernel);
  patch.stride = Shape(2, p.stride);
  const Pool mean{Pool::Kind::kMean, slide_window(patch, pixels.shape(), Convention::kValid),
                  pixels.dim(3)};
  const Tensor means = pool(mean, pixels, windowed_shape(mean.window, 4, mean.channels));
  return to_channels_first(means / static_cast<double>(a.dim(3)));
}

void correlation_shapes(const CorrelationParams&, ShapeQuery& query) {
  if (!query.inputs[0]) query.inputs[0] = query.inputs[1];
  const ShapeQuery::Known& first = query.inputs[0];
  if (first) query.require(1, *first, text("`data1` has dim ", *first));
}

}  // namespace

void declare_patches(Registry& ops) {
  add_window_params(
      ops.add<WindowParams>("im2col",
                            "Lists what each position of a sliding window covers. The result has "
                            "dim `c(windows, prod(kernel) * channels, samples)`, with the windows "
                            "of a `Convolution`."))
      .inputs({{"data", "The input, such as images of dim `c(width, height, channels, samples)`."}})
      .typing(Typing::kSame)
      .define(images_to_columns);

  add_window_params(
      ops.add<FoldParams>("col2im",
                          "Puts the windows that `im2col` lists back into images. Where they "
                          "overlap, they are added.")
          .param("output_size", &FoldParams::image, count_from(1).required(),
                 "The size of an image, such as `c(width, height)`."))
      .inputs({{"data", "An array of dim `c(windows, prod(kernel) * channels, samples)`."}})
      .typing(Typing::kSum)
      .define(columns_to_images);

  using P = CorrelationParams;
  ops.add<P>("Correlation",
             "Compares patches of one image with shifted patches of another. The result has a "
             "channel for each shift, with shifts along the width running fastest. It holds the "
             "mean, over a patch and its channels, of the products or absolute differences.")
      .inputs({{"data1", "Images of dim `c(width, height, channels, samples)`."},
               {"data2", "The images to shift, of the same dim."}})
      .param("kernel_size", &P::kernel, count_from(1), "The side of a patch, which is odd.")
      .param("max_displacement", &P::reach, count_from(0), "The longest shift in each direction.")
      .param("stride1", &P::stride, count_from(1), "The step between patches of `data1`.")
      .param("stride2", &P::shift_stride, count_from(1), "The step between shifts.")
      .param("pad_size", &P::pad, count_from(0), "How many zeros to add on each side.")
      .param("is_multiply", &P::multiplies, any_value(),
             "Whether to use products, and not absolute differences.")
      .shapes(correlation_shapes)
      .define(correlation);
}

}  // namespace mx
