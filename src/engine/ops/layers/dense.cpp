// Dense layers and matrix products.

#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct DenseParams {
  int64_t units = 0;
  bool no_bias = false;
  bool flatten = true;
};

/// The axes before this one count samples, and the rest hold features.
int first_feature_axis(const DenseParams& p, const Shape& data) {
  return p.flatten ? 1 : static_cast<int>(data.size()) - 1;
}

void dense_shapes(const DenseParams& p, ShapeQuery& query) {
  if (!p.no_bias) query.require(2, {p.units}, text("`num_hidden` is ", p.units));
  const ShapeQuery::Known& data = query.inputs[0];
  if (!data) return;
  const int64_t features =
      element_count(*data, first_feature_axis(p, *data), static_cast<int>(data->size()));
  const ShapeQuery::Known& weight = query.inputs[1];
  std::string reason;
  if (weight && weight->size() == 2) {
    reason = weight->back() == features ? text("`num_hidden` is ", p.units)
                                        : text("`data` supplies ", features, " features");
  }
  query.require(1, {p.units, features}, reason);
}

Tensor dense(const DenseParams& p, Call& call) {
  const Tensor data = call[0];
  const Tensor weight = call[1];
  const int64_t features = weight.dim(1);
  Tensor y = matmul(reshape(data, {data.size() / features, features}), weight, false, true);
  if (!p.no_bias) y = y + call[2];
  Shape result = part_of(data.shape(), 0, first_feature_axis(p, data.shape()));
  result.push_back(p.units);
  return reshape(y, result);
}

struct DotParams {
  bool transpose_a = false;
  bool transpose_b = false;
};

void require_same_length(Call& call, int64_t left, int64_t right) {
  if (left == right) return;
  fail(ErrorKind::kShape, "`lhs` has dim ", call[0].shape(), " and `rhs` has dim ", call[1].shape(),
       ", so the dimensions to sum over have lengths ", left, " and ", right,
       ". They must be equal.");
}

/// One side of `dot`: a matrix whose rows or columns are the summed axis, and the axes that remain.
struct Factor {
  Tensor matrix;
  int64_t length;
  Shape free_axes;
};

Factor as_factor(Tensor x, bool sums_first_axis) {
  if (sums_first_axis) {
    const int64_t length = x.dim(0);
    return {reshape(x, {length, x.size() / length}), length, part_of(x.shape(), 1, x.rank())};
  }
  const int64_t length = x.dim(-1);
  return {reshape(x, {x.size() / length, length}), length, part_of(x.shape(), 0, x.rank() - 1)};
}

Tensor dot(const DotParams& p, Call& call) {
  const Factor a = as_factor(call[0], p.transpose_a);
  const Factor b = as_factor(call[1], !p.transpose_b);
  require_same_length(call, a.length, b.length);
  Shape result = a.free_axes;
  result.insert(result.end(), b.free_axes.begin(), b.free_axes.end());
  if (result.empty()) result = {1};
  return reshape(matmul(a.matrix, b.matrix, p.transpose_a, p.transpose_b), result);
}

Tensor batch_dot(const DotParams& p, Call& call) {
  const Tensor a = call[0];
  const Tensor b = call[1];
  require_rank("lhs", a.shape(), 3);
  require_rank("rhs", b.shape(), 3);
  if (part_of(a.shape(), 0, a.rank() - 2) != part_of(b.shape(), 0, b.rank() - 2)) {
    fail(ErrorKind::kShape, "`lhs` has dim ", a.shape(), " and `rhs` has dim ", b.shape(),
         ", but they must agree after the first two dimensions.");
  }
  require_same_length(call, a.dim(p.transpose_a ? -2 : -1), b.dim(p.transpose_b ? -1 : -2));
  return matmul(a, b, p.transpose_a, p.transpose_b);
}

Declaration<DotParams> add_product(Registry& ops, const char* name, const char* help) {
  return ops.add<DotParams>(name, help)
      .inputs({{"lhs", "The first factor."}, {"rhs", "The second factor."}})
      .param("transpose_a", &DotParams::transpose_a, any_value(), "Whether to transpose `lhs`.")
      .param("transpose_b", &DotParams::transpose_b, any_value(), "Whether to transpose `rhs`.")
      .ignored_param("forward_stype", ParamKind::kText)
      .typing(Typing::kSum);
}

}  // namespace

void declare_dense(Registry& ops) {
  ops.add<DenseParams>("FullyConnected",
                       "A dense layer. With one sample in each column of `data`, it computes "
                       "`crossprod(weight, data) + bias`.")
      .inputs({{"data", "The input, with samples along the last dimension."},
               {"weight", "A matrix of dim `c(features, num_hidden)`."},
               {"bias", "A vector of length `num_hidden`."}})
      .input_count([](const DenseParams& p) { return p.no_bias ? 2 : 3; })
      .param("num_hidden", &DenseParams::units, count_from(1).required(),
             "The number of output units.")
      .param("no_bias", &DenseParams::no_bias, any_value(), "Whether to leave out the bias.")
      .param("flatten", &DenseParams::flatten, any_value(),
             "If `TRUE`, all dimensions but the last hold features. If `FALSE`, only the first "
             "does, and the others pass through.")
      .shapes(dense_shapes)
      .define(dense);

  add_product(ops, "dot",
              "The product of two matrices or arrays. It sums over the first dimension of `lhs` "
              "and the last of `rhs`, so for matrices it is R's product of `rhs` by `lhs`, in "
              "that order. Transposing an array makes the sum run over its other end.")
      .define(dot);

  add_product(ops, "batch_dot",
              "The products of two stacks of matrices. The first two dimensions hold a matrix, "
              "and each pair is multiplied as by `dot`.")
      .define(batch_dot);
}

}  // namespace mx
