#pragma once

#include "ops/registry.h"

// What the linalg operators share. The last two axes of a tensor hold a matrix, which R sees
// transposed: the lower triangle here is the upper one in help texts.

namespace mx {

/// with_gradient() in two steps. The rule can then use the result, and so be differentiated itself.
Tensor depending_on(Tensors sources, Tensor result);
void set_gradient(Tensor result, Builder::GradientRule rule);

/// The side of the matrices in the named input. Throws unless they are square.
int64_t square_side(const char* input, Tensor a);

/// The axes that count the matrices, followed by `rest`.
Shape stack_shape(Tensor a, const Shape& rest);

inline Tensor transposed(Tensor a) { return move_axis(a, -1, -2); }

/// Like one matrix of `a`, with 1 where `comparison` holds between the row and the column.
Tensor position_mask(Tensor a, Fn comparison);

/// `a` with zeros outside one triangle, of which the diagonal is part.
Tensor triangle(Tensor a, bool lower);

/// The x with a x = b, reading only one triangle of `a`.
Tensor solve_triangular(Tensor a, Tensor b, bool lower);

/// Starts `_linalg_<name>`, which is also `linalg_<name>`, with the one input A.
template <class Params = NoParams>
Declaration<Params> add_linalg(Registry& ops, const char* name, const char* help,
                               const char* input = "A square matrix, or a stack of them.") {
  return ops.add<Params>(text("_linalg_", name), help)
      .alias(text("linalg_", name).c_str())
      .inputs({{"A", input}});
}

}  // namespace mx
