#pragma once

#include <cstdint>

#include "base/dtype.h"
#include "runtime/scalar_functions.h"

namespace mx::cpu {

/// One function of the scalar table over `count` elements. `y` is none of the arguments.
using TypedLoop = void (*)(void* y, const void* a, const void* b, const void* c, int64_t count);

/// For float64, or for int64 if the function has an integer formula.
TypedLoop typed_loop(Fn fn, DType dtype);

}  // namespace mx::cpu
