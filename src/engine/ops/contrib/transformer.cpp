// The operators that GluonNLP builds transformers from.

#include <cmath>

#include "ir/positions.h"
#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct RangeLikeParams {
  double start = 0;
  double step = 1;
  int64_t repeat = 1;
  std::optional<int64_t> axis;
};

Tensor range_like(const RangeLikeParams& p, Call& call) {
  const Shape shape = p.axis ? Shape{call[0].dim(*p.axis)} : call[0].shape();
  const int64_t count = element_count(shape);
  const Tensor steps = iota(call.builder, count, DType::kInt64) / static_cast<double>(p.repeat);
  return reshape(cast(steps, position_type(call[0].dtype(), count)) * p.step + p.start, shape);
}

Tensor divide_by_root_of_width(Tensor x) { return x / std::sqrt(static_cast<double>(x.dim(-1))); }

struct HeadParams {
  int64_t heads = 1;
};

/// The input is [steps, batch, heads * parts * width]. Gives one part, [batch * heads, steps,
/// width].
Tensor projection(const HeadParams& p, const char* input, Tensor x, int64_t part, int64_t parts) {
  if (x.rank() != 3 || x.dim(2) % (p.heads * parts) != 0) {
    fail(ErrorKind::kShape, "`", input, "` has dim ", x.shape(),
         ", but needs features x batch x steps, with a multiple of ", p.heads * parts,
         " features.");
  }
  const int64_t width = x.dim(2) / (p.heads * parts);
  const Tensor heads = reshape(x, {x.dim(0), x.dim(1) * p.heads, parts * width});
  return transpose(slice_along(heads, 2, part * width, width), {1, 0, 2});
}

Tensor scores(Tensor queries, Tensor keys) {
  return matmul(divide_by_root_of_width(queries), keys, false, true);
}

Tensor self_scores(const HeadParams& p, Call& call) {
  return scores(projection(p, "queries_keys_values", call[0], 0, 3),
                projection(p, "queries_keys_values", call[0], 1, 3));
}

Tensor cross_scores(const HeadParams& p, Call& call) {
  const Tensor queries = projection(p, "queries", call[0], 0, 1);
  const Tensor keys = projection(p, "keys_values", call[1], 0, 2);
  if (queries.dim(0) != keys.dim(0) || queries.dim(2) != keys.dim(2)) {
    fail(ErrorKind::kShape, "`keys_values` has dim ", call[1].shape(), ", but needs the batch of ",
         "`queries`, of dim ", call[0].shape(), ", and twice its features.");
  }
  return scores(queries, keys);
}

/// The values are the last of the `parts` of the first input.
Tensor weigh_values(const HeadParams& p, const Call& call, const char* input, int64_t parts) {
  const Tensor values = projection(p, input, call[0], parts - 1, parts);
  const Tensor weights = call[1];
  if (weights.rank() != 3 || weights.dim(0) != values.dim(0) || weights.dim(2) != values.dim(1)) {
    fail(ErrorKind::kShape, "`attention` has dim ", weights.shape(), ", but needs ", values.dim(1),
         " x queries x ", values.dim(0), ".");
  }
  return reshape(transpose(matmul(weights, values), {1, 0, 2}),
                 {weights.dim(1), call[0].dim(1), p.heads * values.dim(2)});
}

Declaration<HeadParams> add_product(Registry& ops, const char* name, const char* help) {
  return ops.add<HeadParams>(text("_contrib_interleaved_matmul_", name), help)
      .param("heads", &HeadParams::heads, count_from(1).required(), "The number of heads.");
}

}  // namespace

void declare_transformer_parts(Registry& ops) {
  using P = RangeLikeParams;
  ops.add<P>("_contrib_arange_like", "Evenly spaced numbers, as many as the input has.")
      .param("start", &P::start, any_value(), "The first number.")
      .param("step", &P::step, any_value(), "The distance between numbers.")
      .param("repeat", &P::repeat, count_from(1), "How often each number appears.")
      .ignored_param("ctx", ParamKind::kText)
      .param("axis", &P::axis, any_value(),
             MX_AXIS_HELP("With it, the result is a vector as long as this axis."))
      .typing(Typing::kArithmetic)
      .define(range_like);

  ops.add("_contrib_div_sqrt_dim", "Divides by the square root of the first R dimension's extent.")
      .same_shapes()
      .define([](const NoParams&, Call& call) { return divide_by_root_of_width(call[0]); });

  const Input triples{"queries_keys_values",
                      "Of dim `c(features, batch, steps)`. The features are a query, a key and a "
                      "value for each head in turn."};
  const Input pairs{"keys_values",
                    "Of dim `c(features, batch, steps)`. The features are a key and a value for "
                    "each head in turn."};
  const Input weights{"attention", "The weights, of dim `c(keys, queries, heads * batch)`."};
  add_product(ops, "selfatt_qk",
              "The scaled scores of self-attention, of dim `c(keys, queries, heads * batch)`.")
      .inputs({triples})
      .define(self_scores);
  add_product(ops, "selfatt_valatt",
              "The weighted values of self-attention, of dim `c(features, batch, queries)`.")
      .inputs({triples, weights})
      .define([](const HeadParams& p, Call& call) {
        return weigh_values(p, call, "queries_keys_values", 3);
      });
  add_product(ops, "encdec_qk",
              "The scaled scores of cross-attention, of dim `c(keys, queries, heads * batch)`.")
      .inputs({{"queries", "Of dim `c(features, batch, steps)`."}, pairs})
      .define(cross_scores);
  add_product(ops, "encdec_valatt",
              "The weighted values of cross-attention, of dim `c(features, batch, queries)`.")
      .inputs({pairs, weights})
      .define(
          [](const HeadParams& p, Call& call) { return weigh_values(p, call, "keys_values", 2); });
}

}  // namespace mx
