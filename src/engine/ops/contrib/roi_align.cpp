#include <algorithm>
#include <cmath>

#include "ir/layout.h"
#include "ir/positions.h"
#include "ops/common.h"
#include "ops/layers/images.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct AlignParams {
  Shape size;
  double scale = 1;
  int64_t samples = -1;
  bool position_sensitive = false;
  bool aligned = false;
};

/// The regions' bins along one side of the image. Tensors have the axes [regions, bins, 1, 1].
struct Bins {
  Tensor start;
  Tensor length;
  /// The number of points in a bin.
  Tensor points;
  int64_t pixels = 1;

  Tensor place_of(Tensor point) const { return start + (point + 0.5) * length / points; }
  Tensor clipped(Tensor place) const {
    return apply(Fn::clip, place, 0.0, static_cast<double>(pixels - 1));
  }
  /// What a pixel adds to its bin's mean through one point. Points up to a pixel outside the image
  /// read its edge, and those beyond give 0.
  Tensor weight(Tensor point, Tensor pixel) const {
    const Tensor place = place_of(point);
    const Tensor counts = apply(Fn::greater_equal, place, -1.0) *
                          apply(Fn::lesser_equal, place, static_cast<double>(pixels)) *
                          apply(Fn::lesser, point, points);
    return where(counts, apply(Fn::relu, 1.0 - apply(Fn::abs, clipped(place) - pixel)) / points,
                 0.0);
  }
};

Bins divide(const AlignParams& p, Tensor first, Tensor last, int64_t count, int64_t pixels) {
  const double shift = p.aligned ? 0.5 : 0;
  first = first * p.scale - shift;
  const Tensor side = last * p.scale - shift - first;
  const Tensor length =
      (p.aligned ? side : apply(Fn::maximum, side, 1.0)) / static_cast<double>(count);
  const Tensor points = p.samples > 0 ? constant_like(length, static_cast<double>(p.samples))
                                      : apply(Fn::ceil, length);
  return {first + positions_along(first.builder(), count, 1, 4, first.dtype()) * length, length,
          points, pixels};
}

/// The two pixels around each of a bin's `count` points and their weights, both
/// [regions, bins, points, 2].
std::pair<Tensor, Tensor> neighbours(const Bins& bins, int64_t count) {
  Builder& builder = bins.start.builder();
  const Tensor point = positions_along(builder, count, 2, 4, bins.start.dtype());
  const Tensor pixel = apply(Fn::floor, bins.clipped(bins.place_of(point))) +
                       positions_along(builder, 2, 3, 4, bins.start.dtype());
  return {bins.clipped(pixel), bins.weight(point, pixel)};
}

/// With a fixed number of points, each bin fetches just the pixels that it needs.
Tensor average_fixed(Tensor x, Tensor image, const Bins& rows, const Bins& columns, int64_t count) {
  const int64_t regions = image.dim(0);
  const int64_t taps = 2 * count;
  const auto [row, row_weight] = neighbours(rows, count);
  const auto [column, column_weight] = neighbours(columns, count);
  const Shape down{regions, row.dim(1), 1, taps, 1, 1};
  const Shape across{regions, 1, column.dim(1), 1, taps, 1};
  const int64_t pixel_count = x.size() / x.dim(3);
  const Tensor line =
      cast(image, position_type(x.dtype(), pixel_count)) * static_cast<double>(x.dim(1)) + row;
  const Tensor pixel =
      reshape(line, down) * static_cast<double>(x.dim(2)) + reshape(column, across);
  const Tensor weight = reshape(row_weight, down) * reshape(column_weight, across);
  const Tensor values =
      take(reshape(x, {pixel_count, x.dim(3)}), reshape(pixel, part_of(pixel.shape(), 0, 5)), 0);
  return sum(where(weight, values * weight, 0.0), {3, 4});
}

/// The weight of each pixel of a side in each bin, [regions, bins, pixels, 1]. However many points
/// a bin has, they are over half a pixel apart, so only a few are near any one pixel.
Tensor side_weights(const Bins& bins) {
  constexpr int64_t kNearPoints = 6;
  Builder& builder = bins.start.builder();
  const Tensor pixel = positions_along(builder, bins.pixels, 2, 4, bins.start.dtype());
  const Tensor before = (pixel - 1.0 - bins.start) * bins.points / bins.length - 0.5;
  const Tensor point = apply(Fn::relu, apply(Fn::floor, before)) +
                       positions_along(builder, kNearPoints, 3, 4, bins.start.dtype());
  return sum(bins.weight(point, pixel), {3});
}

/// When the number of points depends on the data, a bin may need any pixel. Its weights are those
/// of a row times those of a column, so two products apply them.
Tensor average_adaptive(Tensor x, Tensor image, const Bins& rows, const Bins& columns) {
  const int64_t regions = image.dim(0);
  const int64_t height = rows.start.dim(1);
  const int64_t width = columns.start.dim(1);
  const Tensor is_own =
      apply(Fn::equal, image, positions_along(x.builder(), x.dim(0), 2, 4, x.dtype()));
  const Tensor down = reshape(side_weights(rows), {regions, height, 1, x.dim(1)}) * is_own;
  const int64_t lines = x.dim(0) * x.dim(1);
  const Tensor strips =
      matmul(reshape(down, {regions * height, lines}), reshape(x, {lines, x.size() / lines}));
  const Tensor across = reshape(side_weights(columns), {regions, 1, width, x.dim(2)});
  return matmul(broadcast_to(across, {regions, height, width, x.dim(2)}),
                reshape(strips, {regions, height, x.dim(2), x.dim(3)}));
}

/// From channels-last images to [regions, bins, channels].
Tensor align(const AlignParams& p, Tensor x, Tensor regions) {
  const Tensors fields = split(reshape(regions, {regions.dim(0), 1, 1, 5}), 3, Shape(5, 1));
  const Tensor image = apply(Fn::trunc, fields[0]);
  const Tensor exists = apply(Fn::greater_equal, image, 0.0) *
                        apply(Fn::lesser, image, static_cast<double>(x.dim(0)));
  // A region of no image is moved far outside the images, where it has no weights.
  const auto edge = [&](int field) { return where(exists, fields[field], HUGE_VAL); };
  const Bins rows = divide(p, edge(2), edge(4), p.size[0], x.dim(1));
  const Bins columns = divide(p, edge(1), edge(3), p.size[1], x.dim(2));
  const Tensor means = p.samples > 0 ? average_fixed(x, image, rows, columns, p.samples)
                                     : average_adaptive(x, image, rows, columns);
  const int64_t bins = element_count(p.size);
  if (!p.position_sensitive) return reshape(means, {regions.dim(0), bins, x.dim(3)});
  const Shape result{regions.dim(0), bins, x.dim(3) / bins};
  const Tensor channel = positions_along(x.builder(), result[2], 2, 3) * static_cast<double>(bins) +
                         positions_along(x.builder(), bins, 1, 3);
  return take_along(reshape(means, {regions.dim(0), bins, x.dim(3)}), broadcast_to(channel, result),
                    2);
}

/// The values in between far outnumber the results, so regions are taken a few at a time.
int64_t regions_at_once(const AlignParams& p, Tensor x, int64_t regions) {
  constexpr int64_t kValuesAtOnce = 1 << 22;
  constexpr int64_t kMostParts = 64;
  const int64_t across =
      p.samples > 0 ? element_count({p.size[1], 4, p.samples, p.samples}) : x.dim(2);
  return std::max(kValuesAtOnce / element_count({p.size[0], across, x.dim(3)}),
                  (regions + kMostParts - 1) / kMostParts);
}

Tensor roi_align(const AlignParams& p, Call& call) {
  require_images("data", call[0].shape());
  const Tensor regions = stop_gradient(call[1]);
  if (regions.rank() != 2 || regions.dim(1) != 5) {
    fail(ErrorKind::kShape, "`rois` has dim ", regions.shape(), ", but needs 5 x regions.");
  }
  if (p.size.size() != 2) fail(ErrorKind::kArgument, "`pooled_size` must be c(width, height).");
  const Tensor x = to_channels_last(call[0], 4);
  if (p.position_sensitive && x.dim(3) % element_count(p.size) != 0) {
    fail(ErrorKind::kShape, "`data` has ", x.dim(3), " channels, but `position_sensitive` needs a ",
         "multiple of the ", element_count(p.size), " bins.");
  }
  const int64_t count = regions.dim(0);
  const int64_t step = regions_at_once(p, x, count);
  Tensors parts;
  for (int64_t first = 0; first < count; first += step) {
    parts.push_back(align(p, x, slice_along(regions, 0, first, std::min(step, count - first))));
  }
  const Tensor y = concat(parts, 0);
  return to_channels_first(reshape(y, {count, p.size[0], p.size[1], y.dim(2)}));
}

}  // namespace

void declare_roi_align(Registry& ops) {
  using P = AlignParams;
  ops.add<P>("_contrib_ROIAlign",
             "Pools regions of images to one size, without rounding their edges. Each bin is the "
             "mean of a grid of points, read by bilinear interpolation. The result has dim "
             "`c(pooled_size, channels, regions)`.")
      .inputs({{"data", "Images of dim `c(width, height, channels, samples)`."},
               {"rois",
                "A column `c(sample, left, top, right, bottom)` for each region, counting from 0. "
                "A sample that is not in the batch gives zeros. It gets no gradient."}})
      .param("pooled_size", &P::size, count_from(1).required(),
             "The number of bins along the width and the height.")
      .param("spatial_scale", &P::scale, between(0, 1).required(),
             "Multiplies the edges in `rois`, to give pixels of `data`.")
      .param("sample_ratio", &P::samples, any_value(),
             "The number of points along each side of a bin. Below 1, it is the side's length in "
             "pixels, rounded up, and a `NaN` or `Inf` in a channel reaches all the regions.")
      .param("position_sensitive", &P::position_sensitive, any_value(),
             "Whether each bin reads channels of its own, as in R-FCN.")
      .param("aligned", &P::aligned, any_value(),
             "Whether coordinates count from the first pixel's corner, and not from its centre. "
             "If not, a region is at least one pixel wide and high.")
      .define(roi_align);
}

}  // namespace mx
