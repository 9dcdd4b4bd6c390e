#pragma once

#include <utility>

#include "ops/operator.h"

// The operators of this folder give R's functions their meaning. They see the dims when they are
// lowered, and so serve symbols as they do arrays. An R vector has one axis, and a matrix of `rows`
// by `columns` has the shape {columns, rows}.

namespace mx {

/// The operands of R's arithmetic, in shapes that broadcast to that of its result. A vector is
/// repeated along the other's elements, and arrays stretch their extents of 1.
std::pair<Tensor, Tensor> recycle(Tensor a, Tensor b);

/// As R's `rep_len()`, in a shape that broadcasts to `shape`.
Tensor repeat_to(Tensor x, const Shape& shape);

/// The shape rule of such arithmetic. What is not known is taken to be like what is.
void recycled_shapes(ShapeQuery& query);

}  // namespace mx
