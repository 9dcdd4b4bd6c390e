#pragma once

#include <vector>

#include "ir/builder.h"

namespace mx {

/// Where 0 times infinity in the chain rule is known to be 0, and not NaN.
struct KnownZeros {
  /// A gradient of zero is that of an element that nothing uses: see discardable().
  bool of_gradient = false;
  /// For each input, whether a zero in it makes a product constant. Empty if the gradient is known
  /// to be finite.
  std::vector<bool> of_inputs;
};

/// Records the gradients of an instruction's inputs from those of its outputs, of which at least
/// one is defined. An input that gets none has an undefined or missing entry.
Tensors input_gradients(Builder& builder, const Computation::Instruction& instruction,
                        const Tensors& output_gradients, const KnownZeros& zeros);

}  // namespace mx
