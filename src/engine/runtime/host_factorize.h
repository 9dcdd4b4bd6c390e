#pragma once

#include <vector>

#include "runtime/primitives.h"

namespace mx {

/// The work of a Factorize, on operands in host memory that are all float32 or all float64.
void factorize_on_host(const Factorize& op, DType dtype, const std::vector<const void*>& inputs,
                       const std::vector<void*>& outputs);

}  // namespace mx
