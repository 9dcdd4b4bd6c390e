#pragma once

#include "ir/builder.h"

namespace mx {

/// Records the gradients of an instruction's inputs from those of its outputs, of which at least
/// one is defined. An input that gets none has an undefined or missing entry. If the outputs are
/// discardable(), a gradient of zero stays zero.
Tensors input_gradients(Builder& builder, const Computation::Instruction& instruction,
                        const Tensors& output_gradients, bool is_discardable);

}  // namespace mx
