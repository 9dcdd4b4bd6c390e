#pragma once

#include "ir/tensor.h"

// More of the vocabulary of ir/tensor.h: ordering, and work with computed positions.

namespace mx {

/// The int32 positions along `axis` that put x in order, as Sort gives them. No gradient.
Tensor sorting_order(Tensor x, int axis, bool descending = false);

Tensor running_sum(Tensor x, int axis, bool from_end = false);

/// The reverse of take() along axis 0, for a vector of indices: `length` rows of zeros, plus the
/// rows of `values`.
Tensor add_rows(Tensor values, Tensor indices, int64_t length);
/// The reverse of take_along(): zeros with `length` along `axis`, plus the values.
Tensor add_along(Tensor values, Tensor indices, int axis, int64_t length);

/// `count` elements along an axis, from `begin`.
Tensor slice_along(Tensor x, int axis, int64_t begin, int64_t count);

/// Throws unless float32 can tell `count` positions apart.
void require_exact_positions(int64_t count);

/// Warns the user once if a whole number in `indices` is outside [low, length).
void warn_if_outside(Tensor indices, int64_t low, int64_t length);

}  // namespace mx
