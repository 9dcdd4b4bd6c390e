#pragma once

// The labels that losses can represent. The checks are part of the graph, so they see every label
// that reaches a loss, whatever it came from. Each comparison is written so that NaN fails it.

#include <optional>

#include "base/text.h"
#include "ir/tensor.h"

namespace mx {

/// 1 where `label` is not a whole number from `first` to `last`.
inline Tensor is_no_class(Tensor label, int64_t first, int64_t last) {
  const Tensor within =
      apply(Fn::clip, label, static_cast<double>(first), static_cast<double>(last));
  return apply(Fn::not_equal, label, apply(Fn::trunc, within));
}

/// 1 where `label` is outside 0 to 1 by more than `slack`, which by default allows for rounding.
inline Tensor is_no_probability(Tensor label, double slack = 1e-4) {
  return apply(Fn::not_equal, label, apply(Fn::clip, label, -slack, 1 + slack));
}

/// `advice` names what else the loss takes.
inline void check_class_numbers(Tensor label, int64_t classes, std::optional<double> ignored = {},
                                const char* advice = "") {
  Tensor is_wrong = is_no_class(label, 0, classes - 1);
  if (ignored) is_wrong = is_wrong * apply(Fn::not_equal, label, *ignored);
  fail_if(is_wrong,
          text("Some labels are not whole numbers from 0 to ", classes - 1,
               ", so they match no output. Classes count from 0: if yours count from 1, use "
               "`y - 1`. Otherwise give the layer before it one unit for each class.",
               advice));
}

/// Classes lie along axis 1. Zeros throughout are let through, since iterators pad with them.
inline void check_distributions(Tensor label) {
  // Wide enough for probabilities that were rounded, or smoothed without care.
  constexpr double kSlack = 0.15;
  const Tensor total = sum(where(is_no_probability(label), 2.0, apply(Fn::abs, label)), {1});
  fail_if(apply(Fn::greater, total, 0.0) * apply(Fn::greater, apply(Fn::abs, total - 1.0), kSlack),
          "Labels with the dim of the output are probabilities, but some samples' are negative or "
          "do not sum to 1. Divide them by their sum, or for classes that do not exclude each "
          "other, use LogisticRegressionOutput.");
}

inline void check_probabilities(Tensor label) {
  // Recipes for adversarial networks add up to 0.3 of noise to the targets.
  constexpr double kNoise = 0.3001;
  fail_if(is_no_probability(label, kNoise),
          "Some labels are outside 0 to 1, which the output never is. If yours are 1 and 2, use "
          "`y - 1`, and if they are -1 and 1, `y > 0`. For more classes, use SoftmaxOutput.");
}

}  // namespace mx
