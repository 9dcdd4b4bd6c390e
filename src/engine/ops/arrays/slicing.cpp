// Reading and replacing regular parts of an array.

#include <algorithm>

#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct Region {
  /// The whole of `shape`.
  explicit Region(const Shape& shape)
      : begin(shape.size(), 0), extents(shape), step(shape.size(), 1) {}

  Tensor of(Tensor x) const { return slice(x, begin, extents, step); }

  Shape begin;
  Shape extents;
  Shape step;
};

struct SliceParams {
  Bounds begin;
  Bounds end;
  Bounds step;
  double scalar = 0;
};

/// Narrows one axis of a whole region. Bounds beyond the array stop at its edge.
void narrow(Region& region, size_t axis, const SliceParams& p) {
  const int64_t length = region.extents[axis];
  const int64_t step = std::clamp(p.step.empty() ? 1 : p.step[axis].value_or(1), -length, length);
  if (step == 0) fail(ErrorKind::kArgument, "`step` must not be 0.");
  const int64_t low = step > 0 ? 0 : -1;
  const int64_t high = low + length;
  const auto position = [&](std::optional<int64_t> bound, int64_t otherwise) {
    return bound ? std::clamp(*bound < 0 ? *bound + length : *bound, low, high) : otherwise;
  };
  const int64_t begin = position(p.begin[axis], step > 0 ? low : high);
  const int64_t end = position(p.end[axis], step > 0 ? high : low);
  const int64_t extent = step > 0 ? ceil_div(end - begin, step) : ceil_div(begin - end, -step);
  if (extent < 1) {
    fail(ErrorKind::kShape, "`begin` and `end` select nothing from dimension ",
         region.extents.size() - axis, ", which has length ", length,
         ". Positions count from 0, and `end` is left out.");
  }
  region.begin[axis] = begin;
  region.extents[axis] = extent;
  region.step[axis] = step;
}

Region select(const SliceParams& p, const Shape& shape) {
  if (p.end.size() != p.begin.size() || (!p.step.empty() && p.step.size() != p.begin.size())) {
    fail(ErrorKind::kArgument, "`begin`, `end` and any `step` must have the same length.");
  }
  if (p.begin.size() > shape.size()) {
    fail(ErrorKind::kShape, "`begin` has length ", p.begin.size(), ", but the array has dim ",
         shape, ".");
  }
  Region region(shape);
  for (size_t axis = 0; axis < p.begin.size(); ++axis) narrow(region, axis, p);
  return region;
}

Declaration<SliceParams> with_bounds(Declaration<SliceParams> op) {
  return op
      .param("begin", &SliceParams::begin, required(),
             "The first position along each dimension, counted from 0, or from the end if "
             "negative. A shorter vector applies to the last dimensions.")
      .param("end", &SliceParams::end, required(),
             "The position along each dimension at which to stop, itself left out.")
      .param("step", &SliceParams::step, any_value(),
             "The step along each dimension; 1 by default. A negative step runs backwards.")
      .typing(Typing::kOwn);
}

void assign_shapes(const SliceParams& p, ShapeQuery& query) {
  share_shape_with_output(query);
  const ShapeQuery::Known& target = query.inputs[0];
  if (!target) return;
  const Shape extents = select(p, *target).extents;
  query.require(1, extents, text("the slice has dim ", extents));
}

Tensor assign_array(const SliceParams& p, Call& call) {
  const Region region = select(p, call[0].shape());
  return assign_slice(call[0], call[1], region.begin, region.step);
}

Tensor assign_scalar(const SliceParams& p, Call& call) {
  const Region region = select(p, call[0].shape());
  const Tensor value = constant(call.builder, p.scalar, region.extents, call[0].dtype());
  return assign_slice(call[0], value, region.begin, region.step);
}

struct SliceAxisParams {
  int64_t axis = 0;
  int64_t begin = 0;
  std::optional<int64_t> end;
};

Tensor slice_axis(const SliceAxisParams& p, Call& call) {
  const Tensor x = call[0];
  const int axis = resolve_axis(p.axis, x.rank());
  const int64_t length = x.dim(axis);
  const auto position = [length](int64_t bound) { return bound < 0 ? bound + length : bound; };
  const int64_t begin = position(p.begin);
  const int64_t end = position(p.end.value_or(length));
  if (begin < 0 || begin >= end || end > length) {
    fail(ErrorKind::kShape, "`data` has dim ", x.shape(), ", and `begin` = ", p.begin,
         " with `end` = ", p.end.value_or(length), " is no part of its length of ", length,
         " along `axis` = ", p.axis, ". Positions count from 0, and `end` is left out.");
  }
  Region region(x.shape());
  region.begin[axis] = begin;
  region.extents[axis] = end - begin;
  return region.of(x);
}

struct SliceLikeParams {
  Shape axes;
};

Tensor slice_like(const SliceLikeParams& p, Call& call) {
  const Tensor x = call[0];
  const Tensor like = call[1];
  Region region(p.axes.empty() ? like.shape() : x.shape());
  bool fits = region.extents.size() == x.shape().size();
  for (int64_t axis : resolve_axes(p.axes, x.rank(), "axes")) {
    fits = fits && axis < like.rank();
    if (fits) region.extents[axis] = like.dim(axis);
  }
  for (int axis = 0; fits && axis < x.rank(); ++axis) fits = region.extents[axis] <= x.dim(axis);
  if (!fits) {
    fail(ErrorKind::kShape, "`data` has dim ", x.shape(),
         ", which cannot be cut down to match `shape_like` of dim ", like.shape(), ".");
  }
  return region.of(x);
}

}  // namespace

void declare_slicing(Registry& ops) {
  with_bounds(ops.add<SliceParams>("slice",
                                   "Takes a block from an array. `begin = c(0, 1)` with "
                                   "`end = c(2, 4)` is R's `data[1:2, 2:4]`."))
      .alias("crop")
      .define(
          [](const SliceParams& p, Call& call) { return select(p, call[0].shape()).of(call[0]); });

  with_bounds(ops.add<SliceParams>("_slice_assign", "Copies an array, with a block replaced."))
      .alias("_crop_assign")
      .inputs({{"lhs", "The array."}, {"rhs", "The new contents of the block."}})
      .shapes(assign_shapes)
      .define(assign_array);

  with_bounds(ops.add<SliceParams>("_slice_assign_scalar",
                                   "Copies an array, with a block set to one number.")
                  .param("scalar", &SliceParams::scalar, any_value(), "The number."))
      .alias("_crop_assign_scalar")
      .same_shapes()
      .define(assign_scalar);

  ops.add<SliceAxisParams>("slice_axis", "Takes a range along one axis of an array.")
      .param("axis", &SliceAxisParams::axis, required(), MX_AXIS_HELP("The axis."))
      .param("begin", &SliceAxisParams::begin, required(),
             "The first position, counted from 0, or from the end if negative.")
      .param("end", &SliceAxisParams::end, required(),
             "The position at which to stop, itself left out, or `\"None\"` to run to the end.")
      .typing(Typing::kOwn)
      .define(slice_axis);

  ops.add<SliceLikeParams>("slice_like",
                           "Cuts an array down to the dim of another. It keeps the first "
                           "positions along each dimension.")
      .inputs({{"data", "The array to cut."}, {"shape_like", "The array whose dim is matched."}})
      .param("axes", &SliceLikeParams::axes, any_value(),
             MX_AXIS_HELP("The axes to cut; all by default."))
      .typing(Typing::kOwn)
      .define(slice_like);
}

}  // namespace mx
