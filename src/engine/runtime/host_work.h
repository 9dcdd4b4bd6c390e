#pragma once

#include <vector>

#include "runtime/primitives.h"

// The primitives that every device leaves to the host, so that all agree.

namespace mx {

bool works_on_host(const Primitive& primitive);

/// Runs one of them, on operands in host memory.
void run_on_host(const KernelSpec& spec, const std::vector<const void*>& inputs,
                 const std::vector<void*>& outputs);

}  // namespace mx
