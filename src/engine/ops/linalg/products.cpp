// The linalg operators that multiply matrices, or divide by triangular ones.

#include "ops/common.h"
#include "ops/linalg/operands.h"

namespace mx {
namespace {

struct GemmParams {
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1;
  double beta = 1;
  int64_t axis = -2;
};

Tensor scaled(Tensor x, double factor) { return factor == 1 ? x : x * factor; }

int row_axis(const GemmParams& p, const Shape& a) {
  const int rank = static_cast<int>(a.size());
  const int axis = resolve_axis(p.axis, rank);
  if (axis == rank - 1) {
    fail(ErrorKind::kArgument, "`axis` is ", p.axis,
         ", the first dimension, which is already the matrices' other one.");
  }
  return axis;
}

Shape product_shape(const GemmParams& p, const Shape& a, const Shape& b) {
  require_rank("A", a, 2);
  const int axis = row_axis(p, a);
  const Shape matrix_axes = {axis, static_cast<int64_t>(a.size()) - 1};
  if (a.size() != b.size() || without_axes(a, matrix_axes) != without_axes(b, matrix_axes)) {
    fail(ErrorKind::kShape, "`A` has dim ", a, " and `B` has dim ", b,
         ", but they must agree in the dimensions that count matrices.");
  }
  const int64_t left = p.transpose_a ? a[axis] : a.back();
  const int64_t right = p.transpose_b ? b.back() : b[axis];
  if (left != right) {
    fail(ErrorKind::kShape, "`A` has dim ", a, " and `B` has dim ", b,
         ", so the dimensions to sum over have lengths ", left, " and ", right,
         ". They must be equal.");
  }
  Shape product = a;
  product[axis] = p.transpose_a ? a.back() : a[axis];
  product.back() = p.transpose_b ? b[axis] : b.back();
  return product;
}

void gemm_shapes(const GemmParams& p, ShapeQuery& query) {
  const ShapeQuery::Known& a = query.inputs[0];
  const ShapeQuery::Known& b = query.inputs[1];
  if (!a || !b) return;
  const Shape product = product_shape(p, *a, *b);
  if (query.inputs.size() > 2) query.require(2, product, text("the product has dim ", product));
}

Tensor gemm(const GemmParams& p, Call& call) {
  const int axis = row_axis(p, call[0].shape());
  const Tensor product = matmul(move_axis(call[0], axis, -2), move_axis(call[1], axis, -2),
                                p.transpose_a, p.transpose_b);
  const Tensor result = scaled(move_axis(product, -2, axis), p.alpha);
  return call.inputs.size() > 2 ? result + scaled(call[2], p.beta) : result;
}

void add_gemm(Registry& ops, const char* name, const char* help, bool adds) {
  std::vector<Input> inputs = {{"A", "A matrix, or a stack of them."},
                               {"B", "As many matrices as `A` has."}};
  if (adds) inputs.push_back({"C", "What to add, with the dim of the product."});
  Declaration<GemmParams> op = add_linalg<GemmParams>(ops, name, help);
  op.inputs(inputs)
      .param("transpose_a", &GemmParams::transpose_a, any_value(), "Whether to transpose `A`.")
      .param("transpose_b", &GemmParams::transpose_b, any_value(), "Whether to transpose `B`.")
      .param("alpha", &GemmParams::alpha, any_value(), "The factor of the product.");
  if (adds) op.param("beta", &GemmParams::beta, any_value(), "The factor of `C`.");
  op.param("axis", &GemmParams::axis, any_value(),
           MX_AXIS_HELP("The axis that forms a matrix together with the first dimension."))
      .shapes(gemm_shapes)
      .define(gemm);
}

struct SyrkParams {
  bool transpose = false;
  double alpha = 1;
};

Tensor syrk(const SyrkParams& p, Call& call) {
  require_rank("A", call[0].shape(), 2);
  return scaled(matmul(call[0], call[0], p.transpose, !p.transpose), p.alpha);
}

struct TriangularParams {
  bool transpose = false;
  bool rightside = false;
  bool lower = true;
  double alpha = 1;
};

void triangular_shapes(const TriangularParams& p, ShapeQuery& query) {
  ShapeQuery::Known& b = query.inputs[1];
  if (!b) b = query.outputs[0];
  if (!b) return;
  require_rank("B", *b, 2);
  Shape a = *b;
  const size_t rows = a.size() - 2;
  a[rows] = a.back() = p.rightside ? a.back() : a[rows];
  query.require(0, a, text("`B` has dim ", *b, ", which needs dim ", a));
}

Tensor trmm(const TriangularParams& p, Call& call) {
  const Tensor a = triangle(call[0], p.lower);
  return scaled(
      p.rightside ? matmul(call[1], a, false, p.transpose) : matmul(a, call[1], p.transpose, false),
      p.alpha);
}

/// x a = b is a' x' = b'.
Tensor trsm(const TriangularParams& p, Call& call) {
  const bool flips = p.transpose != p.rightside;
  const Tensor x = solve_triangular(flips ? transposed(call[0]) : call[0],
                                    p.rightside ? transposed(call[1]) : call[1], p.lower != flips);
  return scaled(p.rightside ? transposed(x) : x, p.alpha);
}

Declaration<TriangularParams> add_triangular(Registry& ops, const char* name, const char* help) {
  using Params = TriangularParams;
  return add_linalg<Params>(ops, name, help)
      .inputs({{"A", "A triangular matrix, or a stack of them. The other triangle is not read."},
               {"B", "As many matrices as `A` has."}})
      .param("transpose", &Params::transpose, any_value(), "Whether to transpose `A`.")
      .param("rightside", &Params::rightside, any_value(),
             "Whether `A` is the engine's right factor, which is R's left one.")
      .param("lower", &Params::lower, any_value(),
             "Whether to read the engine's lower triangle of `A`, which is R's upper one.")
      .param("alpha", &Params::alpha, any_value(), "The factor of the result.")
      .shapes(triangular_shapes);
}

}  // namespace

void declare_linalg_products(Registry& ops) {
  add_gemm(ops, "gemm",
           "Multiplies matrices and adds others. In R's terms it is `alpha` times the product of "
           "`B` by `A`, in that order, plus `beta * C`.",
           true);

  add_gemm(ops, "gemm2",
           "Multiplies matrices. In R's terms it is `alpha` times the product of `B` by `A`, in "
           "that order.",
           false);

  add_linalg<SyrkParams>(ops, "syrk",
                         "Multiplies a matrix by its transpose. It is `alpha * crossprod(A)`.",
                         "A matrix, or a stack of them.")
      .param("transpose", &SyrkParams::transpose, any_value(),
             "Whether to give `alpha * tcrossprod(A)` instead.")
      .param("alpha", &SyrkParams::alpha, any_value(), "The factor of the result.")
      .define(syrk);

  add_triangular(ops, "trmm",
                 "Multiplies by a triangular matrix. By default it is R's product of `B` by the "
                 "upper triangle of `A`, in that order.")
      .define(trmm);

  add_triangular(ops, "trsm",
                 "Solves triangular systems. It multiplies as `linalg_trmm` does, but by the "
                 "inverse of the triangle. With `rightside` it is R's `backsolve(A, B)`.")
      .define(trsm);
}

}  // namespace mx
