#include "ops/linalg/operands.h"

#include <utility>

#include "ops/common.h"

namespace mx {
namespace {

/// Reverses the axes from `first` up to but without `last`, both counted from the end.
Tensor reversed(Tensor a, int first, int last) {
  Shape begin(a.rank(), 0);
  Shape step(a.rank(), 1);
  for (int axis = a.rank() + first; axis < a.rank() + last; ++axis) {
    begin[axis] = a.dim(axis) - 1;
    step[axis] = -1;
  }
  return slice(a, begin, a.shape(), step);
}

Tensor solve_lower(Tensor l, Tensor b) {
  ensure(l.shape() == stack_shape(b, {b.dim(-2), b.dim(-2)}), "a system's sides must match");
  const Factorize solve{Factorize::Kind::kSolveTriangular, element_count(stack_shape(b, {})),
                        b.dim(-2), b.dim(-1)};
  const Tensor x = depending_on({l, b}, b.builder().emit_computed(solve, {l, b}, b.shape()));
  set_gradient(x, [=](Tensor g) -> Tensors {
    const Tensor of_b = solve_triangular(transposed(l), g, false);
    return {triangle(-matmul(of_b, x, false, true), true), of_b};
  });
  return x;
}

}  // namespace

Tensor depending_on(Tensors sources, Tensor result) {
  return with_gradient(result, std::move(sources), nullptr);
}

void set_gradient(Tensor result, Builder::GradientRule rule) {
  result.builder().notes(result).rule = std::move(rule);
}

int64_t square_side(const char* input, Tensor a) {
  require_rank(input, a.shape(), 2);
  if (a.dim(-1) != a.dim(-2)) {
    fail(ErrorKind::kShape, "`", input, "` has dim ", a.shape(),
         ", but its first two dimensions must be equal.");
  }
  return a.dim(-1);
}

Shape stack_shape(Tensor a, const Shape& rest) {
  Shape shape = part_of(a.shape(), 0, a.rank() - 2);
  shape.insert(shape.end(), rest.begin(), rest.end());
  return shape;
}

Tensor position_mask(Tensor a, Fn comparison) {
  const int64_t side = a.dim(-1);
  const Tensor positions = iota(a.builder(), side, a.dtype());
  return apply(comparison, reshape(positions, {side, 1}), positions);
}

Tensor triangle(Tensor a, bool lower) {
  const Fn inside = lower ? Fn::greater_equal : Fn::lesser_equal;
  return where(position_mask(a, inside), a, 0.0);
}

Tensor solve_triangular(Tensor a, Tensor b, bool lower) {
  if (lower) return solve_lower(a, b);
  // Numbering the equations and the unknowns backwards makes an upper triangle a lower one.
  return reversed(solve_lower(reversed(a, -2, 0), reversed(b, -2, -1)), -2, -1);
}

}  // namespace mx
