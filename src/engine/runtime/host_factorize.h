#pragma once

#include <vector>

#include "runtime/primitives.h"

namespace mx {

/// The work of a Factorize, on operands in host memory. Every backend calls this, so all agree.
void factorize_on_host(const Factorize& op, const std::vector<const float*>& inputs,
                       const std::vector<float*>& outputs);

}  // namespace mx
