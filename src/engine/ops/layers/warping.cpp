// Operators that read images at places that other inputs choose.

#include <algorithm>

#include "ir/layout.h"
#include "ops/common.h"
#include "ops/layers/images.h"
#include "ops/registry.h"

namespace mx {
namespace {

constexpr const char* kImagesHelp = "Images of dim `c(width, height, channels, samples)`.";

void require_size(const char* param, const Shape& size) {
  if (size.size() == 2 && element_count(size) > 0) return;
  fail(ErrorKind::kArgument, "`", param, "` must be c(width, height), each at least 1.");
}

/// From pixels along a side of `length` to a grid's units, in which the side runs from -1 to 1.
Tensor to_grid_units(Tensor pixels, int64_t length) {
  return pixels * (2 / static_cast<double>(std::max<int64_t>(length - 1, 1))) - 1.0;
}

Tensor affine_grid(const char* input, Tensor matrices, const Shape& size) {
  require_size("target_shape", size);
  if (matrices.rank() != 2 || matrices.dim(1) != 6) {
    fail(ErrorKind::kShape, "`", input, "` has dim ", matrices.shape(), ", but needs 6 x samples.");
  }
  Builder& builder = matrices.builder();
  const Tensors terms = split(reshape(matrices, {matrices.dim(0), 2, 1, 3}), 3, {1, 1, 1});
  const Tensor x =
      to_grid_units(positions_along(builder, size[1], 1, 2, matrices.dtype()), size[1]);
  const Tensor y =
      to_grid_units(positions_along(builder, size[0], 0, 2, matrices.dtype()), size[0]);
  return apply(Fn::multiply_add, terms[0], x, apply(Fn::multiply_add, terms[1], y, terms[2]));
}

/// The two channels of a grid or a flow, each [samples, 1, height, width].
Tensors split_coordinates(const char* input, Tensor field) {
  if (field.rank() != 4 || field.dim(1) != 2) {
    fail(ErrorKind::kShape, "`", input, "` has dim ", field.shape(),
         ", but needs width x height x 2 x samples.");
  }
  return split(field, 1, {1, 1});
}

Tensor flow_grid(Tensor flow) {
  Tensors coordinates = split_coordinates("data", flow);
  for (int i = 0; i < 2; ++i) {
    const int64_t length = flow.dim(3 - i);
    const Tensor own = positions_along(flow.builder(), length, 3 - i, 4, flow.dtype());
    coordinates[i] = to_grid_units(coordinates[i] + own, length);
  }
  return concat(coordinates, 1);
}

/// The pixels on either side of each coordinate. One outside the image has no weight.
struct Neighbours {
  Tensor pixels;
  Tensor weights;
};

/// `side` holds 0 and 1, along an axis of its own.
Neighbours find_neighbours(Tensor coordinates, int64_t length, Tensor side) {
  const auto last = static_cast<double>(length - 1);
  const Tensor place = (coordinates + 1.0) * (last / 2);
  const Tensor below = apply(Fn::floor, place);
  const Tensor fraction = place - below;
  const Tensor pixels = apply(Fn::clip, below + side, 0.0, last);
  const Tensor is_inside = apply(Fn::equal, pixels, below + side);
  return {stop_gradient(pixels), where(is_inside, where(side, fraction, 1.0 - fraction), 0.0)};
}

Tensor sample_bilinear(Tensor data, Tensor grid) {
  const int64_t samples = data.dim(0);
  const int64_t pixel_count = data.size() / data.dim(1);
  const Tensors coordinates = split_coordinates("grid", grid);
  const Shape points{samples, grid.dim(2), grid.dim(3), 1};
  // The four corners lie along two leading axes, so that one gather fetches them all.
  const auto along = [&](int64_t length, int axis) {
    return positions_along(data.builder(), length, axis, 6, data.dtype());
  };
  const Neighbours x = find_neighbours(reshape(coordinates[0], points), data.dim(3), along(2, 1));
  const Neighbours y = find_neighbours(reshape(coordinates[1], points), data.dim(2), along(2, 0));
  const Tensor sample = cast(along(samples, 2), position_type(data.dtype(), pixel_count));
  const Tensor row = sample * static_cast<double>(data.dim(2)) + y.pixels;
  const Tensor pixels = row * static_cast<double>(data.dim(3)) + x.pixels;
  const Tensor corners = take(reshape(to_channels_last(data, 4), {pixel_count, data.dim(1)}),
                              reshape(pixels, part_of(pixels.shape(), 0, 5)), 0);
  const Tensor blend = sum(corners * (y.weights * x.weights), {0, 1});
  return to_channels_first(reshape(blend, part_of(blend.shape(), 2, 6)));
}

Tensor bilinear_sampler(const NoParams&, Call& call) {
  require_images("data", call[0].shape());
  if (call[1].dim(0) != call[0].dim(0)) {
    fail(ErrorKind::kShape, "`grid` has dim ", call[1].shape(), ", but `data` has ", call[0].dim(0),
         " samples.");
  }
  return sample_bilinear(call[0], call[1]);
}

enum class Transform { kAffine, kWarp };

struct GridParams {
  Transform transform = Transform::kAffine;
  Shape size{0, 0};
  std::string sampler;
};

Tensor grid_generator(const GridParams& p, Call& call) {
  return p.transform == Transform::kWarp ? flow_grid(call[0])
                                         : affine_grid("data", call[0], p.size);
}

void transformer_shapes(const GridParams&, ShapeQuery& query) {
  const ShapeQuery::Known& data = query.inputs[0];
  if (!data) return;
  require_images("data", *data);
  query.require(1, {data->front(), 6});
}

struct RegionParams {
  Shape size;
  double scale = 1;
};

/// Where each of `count` bins starts and ends, along one of the axes [regions, rows, columns, 1].
std::pair<Tensor, Tensor> divide_side(Tensor first, Tensor last, int64_t count, int axis) {
  const Tensor bin = positions_along(first.builder(), count, axis, 4, first.dtype());
  const Tensor step = apply(Fn::maximum, last - first + 1.0, 1.0) / static_cast<double>(count);
  return {first + apply(Fn::floor, bin * step), first + apply(Fn::ceil, (bin + 1.0) * step)};
}

/// The bins of all regions, as BoxArgMax takes them.
Tensor find_bins(const RegionParams& p, Tensor regions, int64_t images) {
  const Tensors fields = split(reshape(regions, {regions.dim(0), 1, 1, 5}), 3, Shape(5, 1));
  const auto pixel = [&](int field) { return apply(Fn::round, fields[field] * p.scale); };
  const auto [left, right] = divide_side(pixel(1), pixel(3), p.size[1], 2);
  const auto [top, bottom] = divide_side(pixel(2), pixel(4), p.size[0], 1);
  const Tensor exists = apply(Fn::greater, fields[0], -1.0) *
                        apply(Fn::lesser, fields[0], static_cast<double>(images));
  Tensors bins{fields[0], top, where(exists, bottom, 0.0), left, right};
  for (Tensor& field : bins) field = broadcast_to(field, {regions.dim(0), p.size[0], p.size[1], 1});
  return concat(bins, 3);
}

Tensor roi_pooling(const RegionParams& p, Call& call) {
  const Tensor data = call[0];
  const Tensor regions = call[1];
  require_images("data", data.shape());
  require_size("pooled_size", p.size);
  if (regions.rank() != 2 || regions.dim(1) != 5) {
    fail(ErrorKind::kShape, "`rois` has dim ", regions.shape(), ", but needs 5 x regions.");
  }
  const int64_t channels = data.dim(1);
  if (const int64_t most = last_exact_integer(DType::kInt32); data.size() / channels > most) {
    fail(ErrorKind::kUnsupported, "The batch in `data` has ", data.size() / channels,
         " pixels, but the limit is ", most, ".");
  }
  const Tensor x = reshape(to_channels_last(data, 4), {data.size() / channels, channels});
  const Tensor bins = find_bins(p, stop_gradient(regions), data.dim(0));
  const BoxArgMax search{data.dim(0), data.dim(2), data.dim(3), channels, bins.size() / 5};
  const Tensor best = stop_gradient(
      call.builder.emit(search, {x, bins}, {{{search.count, channels}, DType::kInt32}})[0]);
  const Tensor y = where(apply(Fn::lesser, best, 0.0), 0.0, take_along(x, best, 0));
  return to_channels_first(reshape(y, {regions.dim(0), p.size[0], p.size[1], channels}));
}

}  // namespace

void declare_warping(Registry& ops) {
  using P = GridParams;
  ops.add<P>("GridGenerator",
             "Makes a grid for `BilinearSampler`, from affine maps or from an optical flow.")
      .inputs({{"data",
                "For `\"affine\"`, a column `a` of 6 numbers for each sample: the result's pixel "
                "at `x` and `y`, in the grid's units, reads `a[1] * x + a[2] * y + a[3]` and "
                "`a[4] * x + a[5] * y + a[6]`. For `\"warp\"`, shifts in pixels, of dim "
                "`c(width, height, 2, samples)`."}})
      .param("transform_type", &P::transform, one_of({"affine", "warp"}).required(),
             "What `data` holds.")
      .param("target_shape", &P::size, count_from(0),
             "For `\"affine\"`, the grid's `c(width, height)`.")
      .define(grid_generator);

  ops.add("BilinearSampler",
          "Reads images between their pixels, by bilinear interpolation. Pixels outside an image "
          "count as 0.")
      .inputs({{"data", kImagesHelp},
               {"grid",
                "Where each pixel of the result is read, with dim `c(width, height, 2, samples)`. "
                "The two channels are the positions along the width and the height, from -1 at "
                "the first pixel to 1 at the last."}})
      .ignored_param("cudnn_off", ParamKind::kBool)
      .define(bilinear_sampler);

  ops.add<P>("SpatialTransformer",
             "Applies a learnt affine map to each image. It is a `BilinearSampler` of the grid "
             "that `GridGenerator` makes of `loc`.")
      .inputs({{"data", kImagesHelp},
               {"loc", "The maps, of dim `c(6, samples)`. `c(1, 0, 0, 0, 1, 0)` only resizes."}})
      .param("target_shape", &P::size, count_from(0), "The result's `c(width, height)`.")
      .param("transform_type", &P::transform, one_of({"affine"}).required(), "The kind of map.")
      .param("sampler_type", &P::sampler, one_of({"bilinear"}).required(), "The interpolation.")
      .ignored_param("cudnn_off", ParamKind::kBool)
      .shapes(transformer_shapes)
      .define([](const P& p, Call& call) {
        return sample_bilinear(call[0], affine_grid("loc", call[1], p.size));
      });

  ops.add<RegionParams>("ROIPooling",
                        "Pools regions of images to one size. Each region is divided into bins, "
                        "which give their maximum, or 0 if they miss the image. The result has dim "
                        "`c(pooled_size, channels, regions)`. A batch may have up to 2^31 pixels.")
      .inputs({{"data", kImagesHelp},
               {"rois",
                "A column `c(sample, left, top, right, bottom)` for each region. All count from 0, "
                "and the edges belong to the region. It gets no gradient."}})
      .param("pooled_size", &RegionParams::size, count_from(1).required(),
             "The number of bins along the width and the height.")
      .param("spatial_scale", &RegionParams::scale, between(0, 1).required(),
             "Multiplies the edges in `rois`, to give pixels of `data`.")
      .define(roi_pooling);
}

}  // namespace mx
