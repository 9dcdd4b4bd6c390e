#pragma once

#include "base/params.h"
#include "ir/tensor.h"
#include "ops/operator.h"

// What several families of operators share.

namespace mx {

/// For a count of units, channels or steps. MXNet keeps these in 32 bits, and products of two of
/// them cannot overflow.
Constraint count_from(int min);

/// For a number of inputs or outputs, each of which gets a name before anything else is checked.
Constraint operand_count();

/// Help for a scalar axis: `what`, and then how axes are numbered.
#define MX_AXIS_HELP(what) \
  what " Axes count from 0 at the last R dimension; negative ones from -1 at the first."

/// Resolves negative axes. Throws, naming the parameter, if an axis appears twice.
Shape resolve_axes(const Shape& axes, int rank, const char* param);

/// Arrays have at least one axis, so removing the last leaves the shape {1}.
Shape without_axes(const Shape& shape, const Shape& axes);

/// The axes in [begin, end) of `shape`.
Shape part_of(const Shape& shape, int begin, int end);

/// Throws unless `shape`, which belongs to the named input, has at least `rank` axes.
void require_rank(const char* input, const Shape& shape, int rank);

/// The shape rule of an operator whose first input and first output have one shape.
void share_shape_with_output(ShapeQuery& query);

inline Tensor as_real(Tensor x) { return cast(x, working_type(real_type(x.dtype()))); }

inline Input index_input(const char* name, const char* help) {
  return {name, help, Input::Role::kIndex};
}

/// Fn::sqrt or Fn::cbrt of x, with a gradient of zero at zero, where it would be infinite.
Tensor finite_root(Fn root, Tensor x);

}  // namespace mx
