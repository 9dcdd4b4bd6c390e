#pragma once

#include "ir/tensor.h"

namespace mx {

/// `exact`, which was computed in int64, as `dtype`. It is an error if that cannot hold it, or if
/// int64 itself wrapped around. `estimate` tells that: it is the same result computed in float32.
Tensor checked_integers(Tensor exact, Tensor estimate, DType dtype);

}  // namespace mx
