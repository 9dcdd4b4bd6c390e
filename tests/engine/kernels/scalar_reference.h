#pragma once

#include "runtime/scalar_functions.h"

namespace mx::test {

/// A row of the scalar table, one value at a time through the C library.
float evaluate(Fn fn, float a, float b, float c);

}  // namespace mx::test
