#pragma once

// What loss layers report and what metrics average.

#include "ir/tensor.h"

namespace mx {

/// Minus the logarithm, which stays finite for a probability of 0.
inline Tensor surprise(Tensor probability) {
  constexpr double kLeastProbability = 1e-15;
  return -apply(Fn::log, apply(Fn::maximum, probability, kLeastProbability));
}

inline Tensor binary_cross_entropy(Tensor probability, Tensor label) {
  return label * surprise(probability) + (1.0 - label) * surprise(1.0 - probability);
}

/// One element, of rank 1.
inline Tensor mean_of_all(Tensor values) {
  return reduce_all(Reduce::Kind::kSum, values) / static_cast<double>(values.size());
}

}  // namespace mx
