#pragma once

#include "kernels/harness.h"

// The reserve of a Recurrent is the device's own, so no case can state it. Only inference is
// therefore among the families, and the cases of training are made for a device.

namespace mx::test {

/// A layer's operands, and what it should give.
struct RecurrentExample {
  Recurrent layer;
  std::vector<Values> inputs;
  std::vector<Values> outputs;
  std::vector<Values> output_gradients;
  std::vector<Values> input_gradients;

  /// `reserve` is not used in inference.
  KernelCase to_case(Recurrent::Pass pass, const Values& reserve = {}) const;
};

const std::vector<RecurrentExample>& recurrent_examples();

/// Cases of training and its gradient, with the reserves that the device gives.
KernelCases recurrent_training_cases(Context context);

}  // namespace mx::test
