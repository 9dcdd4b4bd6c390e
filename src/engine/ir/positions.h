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

/// An error if an index is a float32 that may have been rounded, along an axis of this length.
void refuse_rounded_indices(Tensor indices, int64_t length);

/// `indices` without their fractions, in a type whose arithmetic is exact up to `last`.
Tensor whole_positions(Tensor indices, int64_t last);

/// Positions up to `last` as a result: of the type `wanted` if that holds them, or else int64.
Tensor stored_positions(Tensor positions, int64_t last, DType wanted);

/// Throws unless the type that the user chose, as `dtype`, holds the positions up to `last`.
void require_room_for_positions(DType dtype, int64_t last);

/// Warns the user once if an index, without its fraction, is outside [low, length).
void warn_if_outside(Tensor indices, int64_t low, int64_t length);

}  // namespace mx
