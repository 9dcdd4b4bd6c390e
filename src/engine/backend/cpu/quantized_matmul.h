#pragma once

#include <memory>

#include "runtime/device.h"
#include "runtime/primitives.h"

namespace mx::cpu {

/// For a MatMul that is `quantized`.
std::unique_ptr<Kernel> make_quantized_matmul(const MatMul& op);

}  // namespace mx::cpu
