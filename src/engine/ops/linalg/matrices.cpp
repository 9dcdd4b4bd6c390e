// Diagonals, and the Khatri-Rao product.

#include <algorithm>
#include <cstdlib>

#include "ir/positions.h"
#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

/// Where diagonal `offset` starts in a matrix seen as one vector.
int64_t diagonal_start(int64_t offset, int64_t columns) {
  return offset >= 0 ? offset : -offset * columns;
}

Tensor diagonal_matrix(Tensor values, int64_t offset) {
  const int64_t side = values.size() + std::abs(offset);
  const Tensor zeros = constant(values.builder(), 0, {element_count({side, side})}, values.dtype());
  return reshape(assign_slice(zeros, values, {diagonal_start(offset, side)}, {side + 1}),
                 {side, side});
}

struct DiagonalParams {
  int64_t offset = 0;
  int64_t first_axis = 0;
  int64_t second_axis = 1;
};

Tensor diagonal(const DiagonalParams& p, Call& call) {
  const Tensor x = call[0];
  if (x.rank() == 1) return diagonal_matrix(x, p.offset);
  const int first = resolve_axis(p.first_axis, x.rank());
  const int second = resolve_axis(p.second_axis, x.rank());
  if (first == second) fail(ErrorKind::kArgument, "`axis1` and `axis2` must be different axes.");
  const int64_t length = std::min(x.dim(first) + std::min<int64_t>(p.offset, 0),
                                  x.dim(second) - std::max<int64_t>(p.offset, 0));
  if (length < 1) {
    fail(ErrorKind::kShape, "`data` has dim ", x.shape(), ", and so no diagonal `k` = ", p.offset,
         ".");
  }
  const Shape strides = dense_strides(x.shape());
  Rearrange::View from{0, std::abs(p.offset) * strides[p.offset < 0 ? first : second], {}};
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis == first || axis == second) continue;
    shape.push_back(x.dim(axis));
    from.strides.push_back(strides[axis]);
  }
  shape.push_back(length);
  from.strides.push_back(strides[first] + strides[second]);
  const Rearrange copy{{{shape, from, {0, 0, dense_strides(shape)}}}};
  return call.builder.emit(copy, {x}, {{shape, x.dtype()}})[0];
}

struct EyeParams {
  int64_t rows = 1;
  int64_t columns = 0;
  int64_t offset = 0;
  DType dtype = DType::kFloat32;
};

Tensor eye(const EyeParams& p, Call& call) {
  const int64_t columns = p.columns > 0 ? p.columns : p.rows;
  const Tensor offsets = iota(call.builder, columns, DType::kInt64) -
                         reshape(iota(call.builder, p.rows, DType::kInt64), {p.rows, 1});
  return cast(apply(Fn::equal, offsets, static_cast<double>(p.offset)), p.dtype);
}

struct FactorParams {
  int64_t count = 1;
};

Tensor khatri_rao(const FactorParams&, Call& call) {
  const int64_t width = call[0].dim(-1);
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (call[i].rank() == 2 && call[i].dim(1) == width) continue;
    fail(ErrorKind::kShape, "Input ", i + 1, " has dim ", call[i].shape(),
         ", but each must be a matrix with ", width, " rows.");
  }
  Tensor product = call[0];
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    product = reshape(product, {product.dim(0), 1, width}) * call[i];
    product = reshape(product, {product.size() / width, width});
  }
  return product;
}

constexpr const char* kOffsetHelp =
    "Which diagonal: 0 is the main one. In R's view of a matrix, positive ones lie below it.";

}  // namespace

void declare_matrices(Registry& ops) {
  ops.add<DiagonalParams>("diag",
                          "Takes the diagonal of a matrix, or makes a diagonal matrix of a vector. "
                          "From a larger array it takes the diagonals over two axes, which then "
                          "run along the first dimension of the result.")
      .param("k", &DiagonalParams::offset, any_value(), kOffsetHelp)
      .param("axis1", &DiagonalParams::first_axis, any_value(),
             MX_AXIS_HELP("The axis along which a negative `k` moves."))
      .param("axis2", &DiagonalParams::second_axis, any_value(),
             "The axis along which a positive `k` moves.")
      .typing(Typing::kOwn)
      .define(diagonal);

  ops.add<EyeParams>("_eye", "A matrix of dim `c(M, N)`, with ones on a diagonal.")
      .inputs({})
      .param("N", &EyeParams::rows, at_least(1).required(), "The number of columns.")
      .param("M", &EyeParams::columns, at_least(0), "The number of rows, or 0 for `N`.")
      .param("k", &EyeParams::offset, any_value(), kOffsetHelp)
      .ignored_param("ctx", ParamKind::kText)
      .param("dtype", &EyeParams::dtype, one_of(dtype_names()), "The storage type.")
      .typing(Typing::kOwn)
      .define(eye);

  ops.add<FactorParams>("khatri_rao",
                        "The Khatri-Rao product of matrices. Each row of the result is the "
                        "Kronecker product of that row of the inputs.")
      .inputs({{"args", "A list of matrices with the same number of rows."}})
      .variadic("num_args")
      .input_count([](const FactorParams& p) { return static_cast<int>(p.count); })
      .param("num_args", &FactorParams::count, operand_count().required(),
             "The number of matrices.")
      .typing(Typing::kSum)
      .define(khatri_rao);
}

}  // namespace mx
