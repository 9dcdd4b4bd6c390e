// The part of ir/tensor.h that works along axes.

#include <algorithm>

#include "base/error.h"
#include "ir/tensor.h"

namespace mx {
namespace {

Axis span(const Shape& shape, int begin, int end) {
  return {element_count(shape, 0, begin), element_count(shape, begin, end),
          element_count(shape, end, static_cast<int>(shape.size()))};
}

Shape reduced(Shape shape, int begin, int end) {
  std::fill(shape.begin() + begin, shape.begin() + end, 1);
  return shape;
}

Tensor position_of_best(Reduce::Kind kind, Tensor x, int axis) {
  const bool is_single = position_type(x.dtype(), x.dim(axis) - 1) == DType::kFloat32;
  const TensorType type{reduced(x.shape(), axis, axis + 1),
                        is_single ? DType::kFloat32 : DType::kInt64};
  if (x.dim(axis) == 1) return constant(x.builder(), 0, type.shape, type.dtype);
  return x.builder().emit(Reduce{kind, span(x.shape(), axis, axis + 1)}, {x}, {type})[0];
}

}  // namespace

Tensor reduce(Reduce::Kind kind, Tensor x, const Shape& axes) {
  if (kind == Reduce::Kind::kArgMax || kind == Reduce::Kind::kArgMin) {
    ensure(axes.size() == 1, "a position is found along one axis");
    return position_of_best(kind, x, resolve_axis(axes[0], x.rank()));
  }
  std::vector<bool> is_reduced(x.rank());
  for (const int64_t axis : axes) is_reduced[resolve_axis(axis, x.rank())] = true;
  // One kernel for each run of neighbouring axes. Extents of 1 do not break a run.
  for (int begin = 0; begin < x.rank(); ++begin) {
    if (!is_reduced[begin] || x.dim(begin) == 1) continue;
    int end = begin + 1;
    while (end < x.rank() && (is_reduced[end] || x.dim(end) == 1)) ++end;
    x = x.builder().emit_computed(Reduce{kind, span(x.shape(), begin, end)}, {x},
                                  reduced(x.shape(), begin, end));
  }
  return cast(x, working_type(x.dtype()));
}

Tensor reduce_all(Reduce::Kind kind, Tensor x) { return reduce(kind, reshape(x, {x.size()}), {0}); }

Tensor sum_to(Tensor x, const Shape& shape) {
  const int added = x.rank() - static_cast<int>(shape.size());
  Shape axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis < added || shape[axis - added] == 1) axes.push_back(axis);
  }
  return reshape(sum(x, axes), shape);
}

Tensor softmax(Tensor x, int axis, bool log) {
  axis = resolve_axis(axis, x.rank());
  return x.builder().emit_computed(Softmax{span(x.shape(), axis, axis + 1), log}, {x}, x.shape());
}

std::pair<Tensor, Tensor> moments(Tensor x, int begin, int end) {
  const TensorType type{reduced(x.shape(), begin, end), compute_type(Moments{}, {x.type()})};
  const Tensors results = x.builder().emit(Moments{span(x.shape(), begin, end)}, {x}, {type, type});
  return {results[0], results[1]};
}

std::pair<Tensor, Tensor> centered_sums(Tensor g, Tensor x, Tensor mean, int begin, int end) {
  const TensorType type{reduced(x.shape(), begin, end),
                        compute_type(CenteredSums{}, {g.type(), x.type(), mean.type()})};
  ensure(g.size() == x.size() && mean.size() == element_count(type.shape),
         "the operands of centred sums must match");
  const Tensors results =
      x.builder().emit(CenteredSums{span(x.shape(), begin, end)}, {g, x, mean}, {type, type});
  return {results[0], results[1]};
}

}  // namespace mx
