#pragma once

#include <vector>

#include "runtime/primitives.h"

namespace mx {

/// The work of a Greedy, on inputs in host memory that are all float32 or all float64.
void choose_on_host(const Greedy& op, DType dtype, const std::vector<const void*>& inputs,
                    int32_t* result);

}  // namespace mx
