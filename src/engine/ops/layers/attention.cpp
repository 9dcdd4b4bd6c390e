#include <algorithm>

#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct AttentionParams {
  int64_t heads = 1;
  bool causal = false;
  double dropout = 0;
  bool has_lengths = false;
};

constexpr const char* kInputNames[] = {"query", "key", "value"};

void check_sequences(const char* name, const Shape& shape, int64_t heads) {
  if (shape.size() != 3) {
    fail(ErrorKind::kShape, "`", name, "` has dim ", shape,
         ", but needs three dimensions: features, steps and batch.");
  }
  if (shape[2] % heads != 0) {
    fail(ErrorKind::kShape, "`", name, "` has ", shape[2],
         " features, which is not a multiple of `num_heads` (", heads, ").");
  }
}

void attention_shapes(const AttentionParams& p, ShapeQuery& query) {
  for (size_t i = 0; i < std::size(kInputNames); ++i) {
    if (query.inputs[i]) check_sequences(kInputNames[i], *query.inputs[i], p.heads);
  }
  if (!query.inputs[0]) return;
  const Shape queries = *query.inputs[0];
  const int64_t batch = queries[0];
  if (p.has_lengths) query.require(3, {batch}, text("`query` holds ", batch, " sequences"));
  if (!query.inputs[1]) return;
  const int64_t steps = (*query.inputs[1])[1];
  query.require(1, {batch, steps, queries[2]},
                text("`query` has ", queries[2], " features and ", batch, " sequences"));
  if (p.causal && steps != queries[1]) {
    fail(ErrorKind::kShape, "With `causal`, `query` and `key` need the same steps, but they have ",
         queries[1], " and ", steps, ".");
  }
  if (!query.inputs[2]) return;
  query.require(2, {batch, steps, (*query.inputs[2])[2]},
                text("`key` has ", steps, " steps and ", batch, " sequences"));
}

Tensor checked_lengths(Tensor lengths, int64_t steps) {
  const Tensor given = cast(lengths, position_type(lengths.dtype(), steps));
  const Tensor whole = apply(Fn::clip, apply(Fn::trunc, given), 0.0, static_cast<double>(steps));
  fail_if(apply(Fn::not_equal, given, whole),
          text("`lengths` must be whole numbers from 0 to ", steps, ", the steps of `key`."));
  return cast(whole, DType::kInt32);
}

Tensor attend(const AttentionParams& p, Call& call) {
  const Tensor query = call[0];
  const Tensor value = call[2];
  Attention op;
  op.batch = query.dim(0);
  op.heads = p.heads;
  op.queries = query.dim(1);
  op.keys = value.dim(1);
  op.key_width = query.dim(2) / p.heads;
  op.value_width = value.dim(2) / p.heads;
  op.causal = p.causal;
  op.dropout = call.training ? static_cast<float>(p.dropout) : 0;
  if (std::max(op.queries, op.keys) > last_exact_integer(DType::kInt32)) {
    fail(ErrorKind::kShape, "A sequence can have at most 2^31 - 1 steps.");
  }

  Tensors inputs = {query, call[1], value};
  inputs.push_back(p.has_lengths ? checked_lengths(call[3], op.keys)
                                 : constant(call.builder, static_cast<double>(op.keys), {op.batch},
                                            DType::kInt32));
  if (op.dropout > 0) {
    const auto [key, stream] = call.builder.random_stream();
    inputs.push_back(key);
    op.stream = stream;
  }
  return call.builder.emit(op, inputs,
                           {{{op.batch, op.queries, value.dim(2)}, query.dtype()},
                            {{op.batch, op.heads, 2, op.queries}, query.dtype()}})[0];
}

}  // namespace

void declare_attention(Registry& ops) {
  using P = AttentionParams;
  // R's functions and their help are written by hand, in R/attention.R.
  ops.add<P>("Attention", "Multi-head scaled dot-product attention.")
      .inputs({{"query", "Sequences, of dim `c(features, steps, batch)`."},
               {"key", "Sequences with the features of `query`."},
               {"value", "Sequences with the steps of `key`."},
               index_input("lengths", "Optionally, the real steps in each sequence of `key`.")})
      .param("num_heads", &P::heads, count_from(1).required(), "The number of heads.")
      .param("causal", &P::causal, any_value(), "Whether a step cannot see later ones.")
      .param("dropout", &P::dropout, between(0, 1), "The probability of dropping each weight.")
      .optional_last_input("use_lengths", &P::has_lengths,
                           "Whether there are `lengths`. Giving them sets it.")
      .shapes(attention_shapes)
      .random()
      .define(attend);
}

}  // namespace mx
