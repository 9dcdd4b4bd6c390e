#pragma once

#include "ir/tensor.h"

// What the operators that pad, unfold and resample images share.

namespace mx {

/// Throws unless `shape`, which belongs to the named input, is that of a batch of flat images.
void require_images(const char* input, const Shape& shape);

/// 0, 1, ..., length - 1 along one of `rank` axes, as iota() gives them.
Tensor positions_along(Builder& builder, int64_t length, int axis, int rank,
                       DType like = DType::kInt64);

/// Adds elements at both ends of each axis.
Tensor pad_with(double value, Tensor x, const Shape& before, const Shape& after);

/// Pads the axes between the first and the last with zeros, the same at both ends.
Tensor pad_channels_last(Tensor images, const Shape& pad);

/// The transpose of take(x, indices, 1), for an x of the shape `result`.
Tensor sum_into_pixels(Tensor values, Tensor indices, const Shape& result);

}  // namespace mx
