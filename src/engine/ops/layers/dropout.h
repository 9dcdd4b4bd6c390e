#pragma once

#include "ir/tensor.h"

namespace mx {

/// Zeroes random elements and scales the rest up. The draws have the shape `mask`, and broadcast.
inline Tensor drop_out(Tensor x, double rate, const Shape& mask) {
  const Tensor draws = random(x.builder(), Random::Kind::kUniform, mask, x.dtype());
  const double boost = rate < 1 ? 1 / (1 - rate) : 0;
  return x * where(apply(Fn::lesser, draws, rate), 0.0, boost);
}

}  // namespace mx
