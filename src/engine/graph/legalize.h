#pragma once

#include "ir/builder.h"

namespace mx {

/// Rewrites a pruned computation to use only kernels that the device has. Operands are converted to
/// the type that their primitive computes in, and if that is not enough, the primitive is replaced
/// by its plain definition. Precision is never lowered. Work on empty values is done away with.
void legalize(Builder& builder, const Device& device);

}  // namespace mx
