#pragma once

#include <utility>
#include <vector>

#include "ir/builder.h"

namespace mx {

/// The type of a value's gradient.
constexpr DType gradient_type(DType dtype) {
  return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
}

/// Records the gradient of each of `variables`, which is zero where none arrives. Gradients start
/// at the builder's losses, and at `heads`: pairs of a value and its gradient.
Tensors differentiate(Builder& builder, const std::vector<std::pair<Tensor, Tensor>>& heads,
                      const Tensors& variables);

/// x, as a value that nothing else is taken for, even if it is a constant.
Tensor as_variable(Tensor x);

/// Like differentiate(), for variables from as_variable(), and without the builder's losses. The
/// results can be differentiated in turn.
Tensors gradients_at(const std::vector<std::pair<Tensor, Tensor>>& heads, const Tensors& variables);

}  // namespace mx
