#pragma once

#include "ir/builder.h"

namespace mx {

/// Records a primitive in terms of those that every device has in float64, and returns its outputs,
/// though not in their shapes. The inputs have one type. This is slower than a kernel, and a window
/// takes memory for each of its taps.
Tensors plain_definition(const Primitive& primitive, const Tensors& inputs);

}  // namespace mx
