#include "graph/plain_attention.h"

#include <limits>

#include "ir/positions.h"
#include "ir/tensor.h"

namespace mx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// What the two passes share. Operands are [batch, heads, steps, width] here, and scores are
/// [batch, heads, queries, keys].
class Heads {
 public:
  Heads(const Attention& op, const Tensors& inputs) : op_(op), random_key_(inputs.back()) {
    const Tensor lengths = reshape(inputs[op.lengths_input()], {op.batch, 1, 1, 1});
    Builder& builder = lengths.builder();
    const Tensor step = iota(builder, op.keys, DType::kInt64);
    is_visible_ = apply(Fn::lesser, step, lengths);
    is_real_ = reshape(is_visible_, {op.batch, 1, op.keys, 1});
    has_keys_ = apply(Fn::greater, lengths, 0.0);
    if (op.causal) {
      is_visible_ = is_visible_ * apply(Fn::lesser_equal, step, reshape(step, {op.keys, 1}));
    }
  }

  Tensor of_queries(Tensor x) const { return split_heads(x, op_.queries); }
  /// With zeros past each length.
  Tensor of_keys(Tensor x) const { return within_lengths(split_heads(x, op_.keys)); }
  Tensor within_lengths(Tensor x) const { return where(is_real_, x, 0.0); }
  static Tensor joined(Tensor x) { return move_axis(x, 1, 2); }

  struct Weights {
    Tensor values;
    Tensor statistics;
  };

  Weights softmax(Tensor query, Tensor key) const {
    const Tensor scores =
        where(is_visible_, matmul(query, key, false, true) * op_.scale(), -kInfinity);
    const Tensor peak = where(has_keys_, reduce(Reduce::Kind::kMax, scores, {3}), 0.0);
    const Tensor powers = apply(Fn::exp, scores - stop_gradient(peak));
    const Tensor total = where(has_keys_, sum(powers, {3}), 1.0);
    return {powers / total, concat({peak, total}, 2)};
  }

  Tensor dropped_out(Tensor x) const {
    if (op_.dropout == 0) return x;
    const Tensor draws =
        x.builder().emit(Random{Random::Kind::kUniform, op_.stream}, {random_key_},
                         {{{op_.batch, op_.heads, op_.key_groups(), op_.queries, 4}}})[0];
    const Tensor rows =
        reshape(move_axis(draws, 2, 3), {op_.batch, op_.heads, op_.queries, 4 * op_.key_groups()});
    const Tensor is_dropped = apply(Fn::lesser, slice_along(rows, 3, 0, op_.keys), op_.dropout);
    return where(is_dropped, 0.0, x * op_.boost());
  }

 private:
  Tensor split_heads(Tensor x, int64_t steps) const {
    const int64_t width = x.size() / (op_.batch * steps * op_.heads);
    return move_axis(reshape(x, {op_.batch, steps, op_.heads, width}), 2, 1);
  }

  const Attention& op_;
  Tensor random_key_;
  Tensor is_visible_;
  Tensor is_real_;
  Tensor has_keys_;
};

}  // namespace

Tensors plain_attention(const Attention& op, const Tensors& inputs) {
  const Heads heads(op, inputs);
  const Tensor key = heads.of_keys(inputs[1]);
  const Tensor value = heads.of_keys(inputs[2]);
  if (op.pass == Attention::Pass::kForward) {
    const Heads::Weights weights = heads.softmax(heads.of_queries(inputs[0]), key);
    return {Heads::joined(matmul(heads.dropped_out(weights.values), value)), weights.statistics};
  }
  const Tensor g = heads.of_queries(inputs[5]);
  // A query without a gradient adds nothing if it is finite. Those that are stay as they are, which
  // keeps this definition's own derivatives right.
  const Tensor given = heads.of_queries(inputs[0]);
  const Tensor is_finite = apply(Fn::lesser, apply(Fn::abs, given), kInfinity);
  const Tensor query = where(is_finite + sum(apply(Fn::abs, g), {3}), given, 0.0);
  const Tensor weights = heads.softmax(query, key).values;
  const Tensor to_weights = heads.dropped_out(matmul(g, value, false, true));
  const Tensor to_scores = weights * (to_weights - sum(to_weights * weights, {3})) * op.scale();
  return {Heads::joined(matmul(to_scores, key)),
          Heads::joined(heads.within_lengths(matmul(to_scores, query, true, false))),
          Heads::joined(heads.within_lengths(matmul(heads.dropped_out(weights), g, true, false)))};
}

}  // namespace mx
