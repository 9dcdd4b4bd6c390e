// The linalg operators that factorise matrices. The gradients are those derived by Seeger and
// others in "Auto-differentiating linear algebra" (2017).

#include <cmath>
#include <utility>

#include "ops/common.h"
#include "ops/linalg/operands.h"

namespace mx {
namespace {

using Kind = Factorize::Kind;

/// Each result has one of `shapes` for each matrix, and no gradient until it is given a rule.
Tensors factorize(Kind kind, Tensor a, const std::vector<Shape>& shapes) {
  std::vector<TensorType> results;
  results.reserve(shapes.size());
  for (const Shape& shape : shapes) results.push_back({stack_shape(a, shape), a.dtype()});
  const Factorize op{kind, element_count(stack_shape(a, {})), a.dim(-2), a.dim(-1)};
  Tensors factors = a.builder().emit(op, {a}, std::move(results));
  for (Tensor& factor : factors) factor = depending_on({a}, factor);
  return factors;
}

/// For a `rule` from the gradient of `result` to that of the matrix that was factorised.
template <class Rule>
Tensor differentiated_by(Tensor result, Rule rule) {
  set_gradient(result, [rule](Tensor g) { return Tensors{rule(g)}; });
  return result;
}

Tensor identity_like(Tensor a) { return position_mask(a, Fn::equal); }

/// The symmetric matrix that has the lower triangle of `a`.
Tensor mirror_lower(Tensor a) {
  return where(position_mask(a, Fn::greater_equal), a, transposed(a));
}

/// The x with l' x = b.
Tensor solve_transposed(Tensor l, Tensor b) { return solve_triangular(transposed(l), b, false); }

Tensor cholesky(const NoParams& /*p*/, Call& call) {
  const int64_t n = square_side("A", call[0]);
  const Tensor l = factorize(Kind::kCholesky, call[0], {{n, n}})[0];
  return differentiated_by(l, [=](Tensor g) {
    const Tensor half = solve_transposed(l, mirror_lower(matmul(l, g, true, false)));
    return solve_transposed(l, transposed(half)) * 0.5;
  });
}

Tensor cholesky_inverse(const NoParams& /*p*/, Call& call) {
  const Tensor l = call[0];
  square_side("A", l);
  const Tensor root = solve_triangular(l, broadcast_to(identity_like(l), l.shape()), true);
  return matmul(root, root, true, false);
}

Tensor as_inverse(Tensor y) {
  return differentiated_by(
      y, [=](Tensor g) { return -matmul(matmul(y, g, true, false), y, false, true); });
}

Tensor inverse_of(Tensor a) {
  const int64_t n = square_side("A", a);
  return as_inverse(factorize(Kind::kInverse, a, {{n, n}})[0]);
}

struct Determinant {
  Tensor sign;
  Tensor log_size;
  Tensor value;
};

Determinant determinant_of(Tensor a) {
  const int64_t n = square_side("A", a);
  const Tensors parts = factorize(Kind::kLogDeterminant, a, {{1, 1}, {1, 1}, {1, 1}});
  const Tensor sign = parts[0];
  const auto of_log_size = [=](Tensor g) {
    // A fourth result is the inverse, or zeros. Unlike inverse_of(), it refuses no matrix.
    const Tensor inverse = factorize(Kind::kLogDeterminant, a, {{1, 1}, {1, 1}, {1, 1}, {n, n}})[3];
    // Zero keeps a network training, but is not the slope that a transformed function must give.
    const double if_singular = a.builder().ignores_losses() ? std::nan("") : 0.0;
    return where(sign, g * transposed(as_inverse(inverse)), if_singular);
  };
  const auto of_value = [=](Tensor g) { return of_log_size(g * parts[2]); };
  const Shape shape = stack_shape(a, {});
  return {reshape(sign, shape), reshape(differentiated_by(parts[1], of_log_size), shape),
          reshape(differentiated_by(parts[2], of_value), shape)};
}

Tensors lq(const NoParams& /*p*/, Call& call) {
  const Tensor a = call[0];
  require_rank("A", a.shape(), 2);
  const int64_t rows = a.dim(-2);
  if (rows > a.dim(-1)) {
    fail(ErrorKind::kShape, "`A` has dim ", a.shape(),
         ", but its first dimension must be at least as long as its second.");
  }
  const Tensors factors = factorize(Kind::kLq, a, {{rows, a.dim(-1)}, {rows, rows}});
  const Tensor q = factors[0];
  const Tensor l = factors[1];
  const auto of_q = [=](Tensor g) {
    return solve_transposed(l, g - matmul(mirror_lower(matmul(g, q, false, true)), q));
  };
  const auto of_l = [=](Tensor g) {
    return solve_transposed(l, matmul(mirror_lower(matmul(l, g, true, false)), q));
  };
  return {differentiated_by(q, of_q), differentiated_by(l, of_l)};
}

Tensors symmetric_eigen(const NoParams& /*p*/, Call& call) {
  const Tensor a = call[0];
  const int64_t n = square_side("A", a);
  const Tensors system = factorize(Kind::kSymmetricEigen, a, {{n, n}, {n, 1}});
  const Tensor u = system[0];
  const Tensor values = system[1];
  const auto of_vectors = [=](Tensor g) {
    const Tensor overlaps = matmul(g, u, false, true);
    const Tensor gaps = values - transposed(values);
    // Vectors that share an eigenvalue can turn freely, so that direction has no gradient.
    const Tensor turns =
        where(gaps, (overlaps - transposed(overlaps)) / where(gaps, gaps * 2.0, 1.0), 0.0);
    return matmul(u, matmul(turns, u), true, false);
  };
  const auto of_values = [=](Tensor g) { return matmul(u, g * u, true, false); };
  return {differentiated_by(u, of_vectors),
          reshape(differentiated_by(values, of_values), stack_shape(a, {n}))};
}

std::vector<std::string> two_outputs(const NoParams& /*p*/) { return {"output0", "output1"}; }

}  // namespace

void declare_linalg_factorizations(Registry& ops) {
  add_linalg(ops, "potrf",
             "The Cholesky factor of each matrix. It is R's `chol(A)`, and reads only the upper "
             "triangle. A matrix that is not positive definite is an error.",
             "A symmetric positive definite matrix, or a stack of them.")
      .same_shapes()
      .define(cholesky);

  add_linalg(ops, "potri",
             "The inverse of a matrix, from its Cholesky factor. It is R's `chol2inv(A)`.",
             "What `linalg_potrf` gives.")
      .same_shapes()
      .define(cholesky_inverse);

  add_linalg(ops, "inverse", "The inverse of each matrix. A singular matrix is an error.")
      .same_shapes()
      .define([](const NoParams&, Call& call) { return inverse_of(call[0]); });

  add_linalg(ops, "det", "The determinant of each matrix. A singular matrix gets no gradient.")
      .outputs([](const NoParams&) { return std::vector<std::string>{"output0"}; })
      .define([](const NoParams&, Call& call) { return determinant_of(call[0]).value; });

  add_linalg(ops, "slogdet",
             "The sign of each determinant, and the logarithm of its size. A singular matrix "
             "gives 0 and `-Inf`, and gets no gradient.")
      .outputs(two_outputs)
      .define([](const NoParams&, Call& call) {
        const Determinant determinant = determinant_of(call[0]);
        return Tensors{determinant.sign, determinant.log_size};
      });

  add_linalg(ops, "gelqf",
             "The QR decomposition of each matrix. The results are R's `qr.Q()` and `qr.R()`, "
             "without pivoting. To the engine, which sees transposes, it is the LQ decomposition.",
             "A matrix of full rank with at least as many rows as columns, or a stack of them.")
      .outputs(two_outputs)
      .define(lq);

  // MXNet gives this one no public name.
  ops.add("_linalg_syevd",
          "The eigenvectors of each symmetric matrix, as columns, and its ascending eigenvalues. "
          "The largest entry of each vector is positive.")
      .inputs({{"A", "A symmetric matrix, or a stack of them. Only the upper triangle is read."}})
      .outputs(two_outputs)
      .define(symmetric_eigen);
}

}  // namespace mx
