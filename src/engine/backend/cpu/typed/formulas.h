#pragma once

#include "backend/cpu/simd/double_routines.h"
#include "base/dtype.h"

namespace mx::cpu {

/// For float64, or for int64 if the function has an integer formula.
TypedLoop typed_loop(Fn fn, DType dtype);

}  // namespace mx::cpu
