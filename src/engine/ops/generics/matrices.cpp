// R's products and summaries, and its functions that depend on whether they get a vector.

#include <algorithm>
#include <limits>

#include "ir/positions.h"
#include "ops/common.h"
#include "ops/generics/recycling.h"
#include "ops/linalg/operands.h"
#include "ops/registry.h"

namespace mx {
namespace {

bool is_matrix(Tensor x) { return x.rank() == 2; }
Tensor as_row(Tensor x) { return reshape(x, {x.size(), 1}); }
Tensor as_column(Tensor x) { return reshape(x, {1, x.size()}); }

void refuse_arrays(Tensor x) {
  if (x.rank() <= 2) return;
  fail(ErrorKind::kShape, "An array of dim ", x.shape(), " is neither a vector nor a matrix.");
}

struct ProductParams {
  bool transpose_x = false;
  bool transpose_y = false;
};

/// A vector is a row or a column, whichever fits.
Tensor product(const ProductParams& p, Call& call) {
  Tensor x = call[0];
  Tensor y = call[1];
  refuse_arrays(x);
  refuse_arrays(y);
  const bool transposes_x = p.transpose_x && is_matrix(x);
  const bool transposes_y = p.transpose_y && is_matrix(y);
  const auto columns_of_x = [&] { return x.dim(transposes_x ? 1 : 0); };
  const auto rows_of_y = [&] { return y.dim(transposes_y ? 0 : 1); };
  if (!is_matrix(x)) {
    const bool is_outer = is_matrix(y) ? rows_of_y() == 1 : p.transpose_y || y.size() == 1;
    x = is_outer ? as_column(x) : as_row(x);
  }
  if (!is_matrix(y)) y = columns_of_x() == 1 ? as_row(y) : as_column(y);
  if (columns_of_x() != rows_of_y()) {
    fail(ErrorKind::kShape, "Operands of dim ", call[0].shape(), " and ", call[1].shape(),
         " are non-conformable.");
  }
  return matmul(y, x, transposes_y, transposes_x);
}

enum class Summary { kSum, kMean, kProduct, kMin, kMax };
enum class Margin { kAll, kRows, kColumns };

struct SummaryParams {
  Summary fn = Summary::kSum;
  Margin margin = Margin::kAll;
  int64_t dims = 1;
  bool na_rm = false;
};

/// By halves, so that the gradient divides by nothing and is right beside a zero.
Tensor product_along(Tensor x, int axis) {
  while (x.dim(axis) > 1) {
    const int64_t half = x.dim(axis) / 2;
    const Tensor pairs = slice_along(x, axis, 0, half) * slice_along(x, axis, half, half);
    x = x.dim(axis) % 2 == 0 ? pairs : concat({pairs, slice_along(x, axis, 2 * half, 1)}, axis);
  }
  return x;
}

/// Tied elements share the gradient.
Tensor extreme_along(Reduce::Kind kind, Tensor x, int axis) {
  const Tensor best = reduce(kind, x, {axis});
  return with_gradient(best, {discardable(x)}, [=](Tensor g) {
    const Tensor is_best = apply(Fn::equal, x, best);
    return Tensors{where(is_best, g / sum(is_best, {axis}), 0.0)};
  });
}

Tensor summarise_along(const SummaryParams& p, Tensor x, int axis) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Tensor is_missing = apply(Fn::is_nan, x);
  const auto present = [&](double neutral) {
    return p.na_rm ? where(is_missing, neutral, discardable(x)) : x;
  };
  if (p.fn == Summary::kProduct) return product_along(present(1), axis);
  if (p.fn == Summary::kMin) return extreme_along(Reduce::Kind::kMin, present(kInfinity), axis);
  if (p.fn == Summary::kMax) return extreme_along(Reduce::Kind::kMax, present(-kInfinity), axis);
  const Tensor total = sum(present(0), {axis});
  if (p.fn == Summary::kSum) return total;
  return p.na_rm ? total / sum(1.0 - is_missing, {axis}) : total / static_cast<double>(x.dim(axis));
}

Tensor summarise(const SummaryParams& p, Call& call) {
  const Tensor x = call[0];
  if (p.margin == Margin::kAll) return summarise_along(p, reshape(x, {x.size()}), 0);
  if (p.dims >= x.rank()) {
    fail(ErrorKind::kShape, "`x` has dim ", x.shape(), ", but needs more than ", p.dims,
         p.dims == 1 ? " dimension." : " dimensions.");
  }
  const int split = x.rank() - static_cast<int>(p.dims);
  const Shape columns = part_of(x.shape(), 0, split);
  const Shape rows = part_of(x.shape(), split, x.rank());
  const Tensor matrix = reshape(x, {element_count(columns), element_count(rows)});
  const bool keeps_rows = p.margin == Margin::kRows;
  return reshape(summarise_along(p, matrix, keeps_rows ? 0 : 1), keeps_rows ? rows : columns);
}

struct BindParams {
  int64_t count = 1;
  bool by_row = false;
};

Tensor bind(const BindParams& p, Call& call) {
  const int joined = p.by_row ? 1 : 0;
  const auto matrix = std::find_if(call.inputs.begin(), call.inputs.end(), is_matrix);
  int64_t length = 1;
  for (const Tensor& part : call.inputs) length = std::max(length, part.size());
  if (matrix != call.inputs.end()) length = matrix->dim(1 - joined);
  const Shape line = p.by_row ? Shape{length, 1} : Shape{1, length};
  Tensors parts;
  for (const Tensor& part : call.inputs) {
    if (is_matrix(part) ? part.dim(1 - joined) != length : length % part.size() != 0) {
      fail(ErrorKind::kShape, "A part of dim ", part.shape(), " does not fit the ", length,
           p.by_row ? " columns" : " rows", " of the result.");
    }
    parts.push_back(is_matrix(part) ? part : broadcast_to(repeat_to(part, line), line));
  }
  return concat(parts, joined);
}

enum class Form { kMatrix, kDrop, kDiagonal, kMirrored };

struct FormParams {
  Form fn = Form::kMatrix;
};

Tensor diagonal(Tensor x) {
  if (!is_matrix(x)) {
    const Tensor square = broadcast_to(x, {x.size(), x.size()});
    return where(position_mask(square, Fn::equal), square, 0.0);
  }
  const Shape count{std::min(x.dim(0), x.dim(1))};
  return slice(reshape(discardable(x), {x.size()}), {0}, count, {x.dim(1) + 1});
}

Tensor reform(const FormParams& p, Call& call) {
  const Tensor x = call[0];
  if (p.fn == Form::kDrop) {
    Shape kept = x.shape();
    kept.erase(std::remove(kept.begin(), kept.end(), 1), kept.end());
    return reshape(x, kept);
  }
  refuse_arrays(x);
  if (p.fn == Form::kDiagonal) return diagonal(x);
  const Tensor matrix = is_matrix(x) ? x : as_column(x);
  if (p.fn == Form::kMatrix) return matrix;
  square_side("x", matrix);
  return where(position_mask(matrix, Fn::greater_equal), matrix, transposed(matrix));
}

}  // namespace

void declare_generic_matrices(Registry& ops) {
  ops.add<ProductParams>("_r_product", "R's `%*%`, `crossprod()` or `tcrossprod()`.")
      .inputs({{"x", "A vector or a matrix."}, {"y", "Another."}})
      .param("transpose_x", &ProductParams::transpose_x, any_value(), "As `crossprod()` does.")
      .param("transpose_y", &ProductParams::transpose_y, any_value(), "As `tcrossprod()` does.")
      .typing(Typing::kSum)
      .define(product);

  ops.add<SummaryParams>("_r_summary", "R's `sum()` and its kin, or `rowSums()` and its kin.")
      .param("fn", &SummaryParams::fn, one_of({"sum", "mean", "prod", "min", "max"}).required(),
             "The function.")
      .param("margin", &SummaryParams::margin, one_of({"all", "rows", "columns"}),
             "What gets a result of its own.")
      .param("dims", &SummaryParams::dims, count_from(1), "How many dimensions count as rows.")
      .param("na_rm", &SummaryParams::na_rm, any_value(), "Whether to skip `NaN`.")
      .define(summarise);

  ops.add<BindParams>("_r_bind", "R's `cbind()` or `rbind()`.")
      .inputs({{"data", "Vectors and matrices."}})
      .variadic("num_args")
      .param("num_args", &BindParams::count, operand_count(), "The number of inputs.")
      .param("by_row", &BindParams::by_row, any_value(), "Whether it is `rbind()`.")
      .input_count([](const BindParams& p) { return static_cast<int>(p.count); })
      .typing(Typing::kSame)
      .define(bind);

  ops.add<FormParams>("_r_form",
                      "R's `as.matrix()`, `drop()` or `diag()`, or the symmetric matrix that has "
                      "the upper triangle of `data`.")
      .param("fn", &FormParams::fn, one_of({"as.matrix", "drop", "diag", "mirrored"}).required(),
             "The function.")
      .typing(Typing::kSame)
      .define(reform);
}

}  // namespace mx
