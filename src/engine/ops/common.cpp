#include "ops/common.h"

#include <algorithm>
#include <limits>

#include "base/error.h"

namespace mx {

Constraint count_from(int min) { return between(min, std::numeric_limits<int32_t>::max()); }

Constraint operand_count() { return between(1, 1 << 17); }

Shape resolve_axes(const Shape& axes, int rank, const char* param) {
  Shape resolved;
  for (int64_t given : axes) {
    const int axis = resolve_axis(given, rank);
    if (std::count(resolved.begin(), resolved.end(), axis) > 0) {
      fail(ErrorKind::kArgument, "`", param, "` names axis ", axis, " twice.");
    }
    resolved.push_back(axis);
  }
  return resolved;
}

Shape without_axes(const Shape& shape, const Shape& axes) {
  Shape kept;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (std::count(axes.begin(), axes.end(), static_cast<int64_t>(axis)) == 0) {
      kept.push_back(shape[axis]);
    }
  }
  return kept.empty() ? Shape{1} : kept;
}

Shape part_of(const Shape& shape, int begin, int end) {
  return {shape.begin() + begin, shape.begin() + end};
}

void require_rank(const char* input, const Shape& shape, int rank) {
  if (static_cast<int>(shape.size()) >= rank) return;
  fail(ErrorKind::kShape, "`", input, "` has dim ", shape, ", but needs at least ", rank,
       " dimensions.");
}

void share_shape_with_output(ShapeQuery& query) {
  if (!query.inputs[0]) query.inputs[0] = query.outputs[0];
}

Tensor finite_root(Fn root, Tensor x) { return where(x, apply(root, where(x, x, 1.0)), 0.0); }

}  // namespace mx
