#pragma once

#include <vector>

#include "runtime/primitives.h"

namespace mx::gpu {

/// How a case's float32 inputs are drawn.
enum class Values {
  kSmooth,    ///< In (-2, 2).
  kNearOne,   ///< For long products.
  kFarMean,   ///< Around 10,000.
  kTied,      ///< A few whole numbers.
  kWithNaN,   ///< The same, and now and then NaN.
  kIndices,   ///< Smooth, but for a second input of indices, some out of range.
  kRawBytes,  ///< Any bits, in any type.
};

struct Case {
  KernelSpec spec;
  Values values = Values::kSmooth;
  /// Relative to 1 + the expected value's size.
  double tolerance = 2e-5;
};

/// Every kernel, at sizes on both sides of each choice that the launch code makes.
std::vector<Case> kernel_cases();

}  // namespace mx::gpu
