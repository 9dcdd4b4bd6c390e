// Operators that repeat an array along its axes of length 1.

#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

Tensor stretch(const char* input, Tensor x, const Shape& shape) {
  bool fits = shape.size() == x.shape().size();
  for (int axis = 0; fits && axis < x.rank(); ++axis) {
    fits = x.dim(axis) == 1 || x.dim(axis) == shape[axis];
  }
  if (!fits) {
    fail(ErrorKind::kShape, "`", input, "` has dim ", x.shape(), ", which cannot become ", shape,
         ": only dimensions of length 1 can be repeated.");
  }
  return broadcast_to(x, shape);
}

struct ToShapeParams {
  Shape shape;
};

Tensor broadcast_to_shape(const ToShapeParams& p, Call& call) {
  Shape shape = p.shape;
  for (size_t axis = 0; axis < shape.size() && axis < call[0].shape().size(); ++axis) {
    if (shape[axis] == 0) shape[axis] = call[0].shape()[axis];
  }
  if (shape.empty()) fail(ErrorKind::kArgument, "`shape` is needed.");
  return stretch("data", call[0], shape);
}

/// `shape`, with new lengths along some axes.
Shape resized(Shape shape, const Shape& axes, const Shape& lengths, const char* param) {
  const Shape resolved = resolve_axes(axes, static_cast<int>(shape.size()), param);
  for (size_t i = 0; i < resolved.size(); ++i) shape[resolved[i]] = lengths[i];
  return shape;
}

struct AxisParams {
  Shape axes;
  Shape sizes;
};

Tensor broadcast_axis(const AxisParams& p, Call& call) {
  if (p.axes.size() != p.sizes.size()) {
    fail(ErrorKind::kArgument, "`axis` and `size` must have the same length.");
  }
  return stretch("data", call[0], resized(call[0].shape(), p.axes, p.sizes, "axis"));
}

struct LikeParams {
  std::optional<Shape> lhs_axes;
  std::optional<Shape> rhs_axes;
};

Tensor broadcast_like(const LikeParams& p, Call& call) {
  if (!p.lhs_axes && !p.rhs_axes) return stretch("lhs", call[0], call[1].shape());
  if (!p.lhs_axes || !p.rhs_axes || p.lhs_axes->size() != p.rhs_axes->size()) {
    fail(ErrorKind::kArgument, "`lhs_axes` and `rhs_axes` must have the same length.");
  }
  Shape lengths;
  for (int64_t axis : *p.rhs_axes) lengths.push_back(call[1].dim(axis));
  return stretch("lhs", call[0], resized(call[0].shape(), *p.lhs_axes, lengths, "lhs_axes"));
}

}  // namespace

void declare_broadcasts(Registry& ops) {
  ops.add<ToShapeParams>("broadcast_to", "Repeats dimensions of length 1 to reach a given dim.")
      .param("shape", &ToShapeParams::shape, at_least(0),
             "The dim of the result. A 0 keeps that dimension as it is.")
      .typing(Typing::kOwn)
      .define(broadcast_to_shape);

  ops.add<AxisParams>("broadcast_axis", "Repeats an array along chosen axes of length 1.")
      .alias("broadcast_axes")
      .param("axis", &AxisParams::axes, any_value(), MX_AXIS_HELP("The axes to repeat along."))
      .param("size", &AxisParams::sizes, at_least(1), "The new length of each of those axes.")
      .typing(Typing::kOwn)
      .define(broadcast_axis);

  ops.add<LikeParams>("broadcast_like", "Repeats dimensions of length 1 to match another array.")
      .inputs({{"lhs", "The array to repeat."}, {"rhs", "The array whose dim is matched."}})
      .param("lhs_axes", &LikeParams::lhs_axes, any_value(),
             MX_AXIS_HELP("The axes of `lhs` to repeat along; all by default."))
      .param("rhs_axes", &LikeParams::rhs_axes, any_value(),
             "For each of `lhs_axes`, the axis of `rhs` that gives its length.")
      .typing(Typing::kOwn)
      .define(broadcast_like);
}

}  // namespace mx
