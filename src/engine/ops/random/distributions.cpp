// Operators that draw from a distribution. Each distribution has three: `_random_x` takes numbers
// and a shape, `_random_x_like` numbers and an array to imitate, and `_sample_x` arrays.

#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

/// From parameters that all have the shape of the result.
using Draw = Tensor (*)(const Tensors& parameters);

Tensor random_like(Random::Kind kind, Tensor x) {
  return random(x.builder(), kind, x.shape(), x.dtype());
}

Tensor sample(Sample::Kind kind, Tensor parameters) {
  // Philox numbers the elements with 32 bits.
  constexpr int64_t kMostSamples = int64_t{1} << 32;
  if (parameters.size() > kMostSamples) {
    fail(ErrorKind::kMemory, "Cannot draw more than ", kMostSamples, " random numbers at once.");
  }
  const auto [key, stream] = parameters.builder().random_stream();
  const Tensor single = cast(parameters, DType::kFloat32);
  return cast(single.builder().emit(Sample{kind, stream}, {key, single}, {single.type()})[0],
              parameters.dtype());
}

Tensor draw_uniform(const Tensors& p) {
  return apply(Fn::multiply_add, random_like(Random::Kind::kUniform, p[0]), p[1] - p[0], p[0]);
}

Tensor draw_normal(const Tensors& p) {
  return apply(Fn::multiply_add, random_like(Random::Kind::kNormal, p[0]), p[1], p[0]);
}

Tensor draw_exponential(const Tensors& p) {
  return -apply(Fn::log1p, -random_like(Random::Kind::kUniform, p[0])) / p[0];
}

Tensor draw_gamma(const Tensors& p) { return sample(Sample::Kind::kGamma, p[0]) * p[1]; }

Tensor draw_poisson(const Tensors& p) { return sample(Sample::Kind::kPoisson, p[0]); }

/// A Poisson count whose mean is a gamma draw.
Tensor draw_negative_binomial(const Tensors& p) {
  return draw_poisson({draw_gamma({p[0], (1.0 - p[1]) / p[1]})});
}

Tensor draw_generalized_negative_binomial(const Tensors& p) {
  return draw_poisson({where(p[1], draw_gamma({1.0 / p[1], p[0] * p[1]}), p[0])});
}

struct Parameter {
  /// As a number, and as an array.
  const char* name;
  const char* input;
  Constraint constraint;
  const char* help;
};

struct Distribution {
  const char* name;
  /// Completes "Draws from ...".
  const char* description;
  std::vector<Parameter> parameters;
  Draw draw;
  /// Whether `name` alone is an operator too.
  bool has_short_name = false;
};

template <class First, int kFirstDefault>
struct NumberParams {
  First first = kFirstDefault;
  double second = 1;
  std::optional<Shape> shape;
  std::optional<DType> dtype;

  Tensor draw_with(Draw draw, Builder& builder, const Shape& result, DType type) const {
    const auto filled = [&](double value) {
      return constant(builder, value, result, working_type(type));
    };
    return cast(draw({filled(static_cast<double>(first)), filled(second)}), type);
  }
};

struct ArrayParams {
  Shape shape;
  std::optional<DType> dtype;
};

template <class Params>
Declaration<Params> with_dtype(Declaration<Params> op) {
  return op.param(
      "dtype", &Params::dtype, one_of({"float32", "float64", "float16"}),
      "The storage type; by default `\"float32\"`, unless the parameters are float64 arrays.");
}

template <class Params>
Declaration<Params> with_numbers(Declaration<Params> op, const Distribution& distribution) {
  const Parameter& first = distribution.parameters.front();
  const Parameter& last = distribution.parameters.back();
  op.param(first.name, &Params::first, first.constraint, first.help);
  if (&last != &first) op.param(last.name, &Params::second, last.constraint, last.help);
  return op.typing(Typing::kOwn).random();
}

template <class Params>
void add_random(Registry& ops, const Distribution& distribution) {
  const std::string name = text("random_", distribution.name);
  const std::string help = text("Draws from ", distribution.description, ".");
  Declaration<Params> op = with_numbers(ops.add<Params>("_" + name, help), distribution);
  op.alias(name.c_str())
      .inputs({})
      .param("shape", &Params::shape, at_least(1), "The dim of the result.")
      .ignored_param("ctx", ParamKind::kText);
  if (distribution.has_short_name) op.alias(distribution.name);
  with_dtype(op).define([draw = distribution.draw](const Params& p, Call& call) {
    if (!p.shape || p.shape->empty()) fail(ErrorKind::kArgument, "`shape` is needed.");
    return p.draw_with(draw, call.builder, *p.shape, p.dtype.value_or(DType::kFloat32));
  });
}

template <class Params>
void add_random_like(Registry& ops, const Distribution& distribution) {
  const std::string help =
      text("Draws from ", distribution.description, ", with the dim and type of `data`.");
  with_numbers(ops.add<Params>(text("_random_", distribution.name, "_like"), help), distribution)
      .same_shapes()
      .define([draw = distribution.draw](const Params& p, Call& call) {
        return p.draw_with(draw, call.builder, call[0].shape(), real_type(call[0].dtype()));
      });
}

void parameters_alike(const ArrayParams& /*p*/, ShapeQuery& query) {
  const ShapeQuery::Known known = query.inputs.front() ? query.inputs.front() : query.inputs.back();
  for (size_t i = 0; known && i < query.inputs.size(); ++i) query.require(i, *known);
}

Tensor draw_for_each(Draw draw, const ArrayParams& p, Call& call) {
  Shape result = call[0].shape();
  result.insert(result.end(), p.shape.begin(), p.shape.end());
  const Shape table = {call[0].size(), element_count(p.shape)};
  const DType dtype =
      p.dtype.value_or(call[0].dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32);
  Tensors parameters;
  for (const Tensor& input : call.inputs) {
    parameters.push_back(
        broadcast_to(reshape(cast(input, working_type(dtype)), {table[0], 1}), table));
  }
  return cast(reshape(stop_gradient(draw(parameters)), result), dtype);
}

void add_sample(Registry& ops, const Distribution& distribution) {
  const std::string name = text("sample_", distribution.name);
  const std::string help = text("Draws from ", distribution.description,
                                " for each element of the parameters. They get no gradient.");
  std::vector<Input> inputs;
  inputs.reserve(distribution.parameters.size());
  for (const Parameter& each : distribution.parameters) inputs.push_back({each.input, each.help});
  with_dtype(ops.add<ArrayParams>("_" + name, help)
                 .param("shape", &ArrayParams::shape, at_least(1),
                        "The dim of each element's draws, which goes before the parameters' dim "
                        "in the result. Without it there is one draw for each."))
      .alias(name.c_str())
      .inputs(inputs)
      .shapes(parameters_alike)
      .typing(Typing::kOwn)
      .random()
      .define([draw = distribution.draw](const ArrayParams& p, Call& call) {
        return draw_for_each(draw, p, call);
      });
}

/// The first parameter has this type and default. A second is a real number, by default 1.
template <class First, int kFirstDefault>
void add_distribution(Registry& ops, const Distribution& distribution) {
  add_random<NumberParams<First, kFirstDefault>>(ops, distribution);
  add_random_like<NumberParams<First, kFirstDefault>>(ops, distribution);
  add_sample(ops, distribution);
}

}  // namespace

void declare_distributions(Registry& ops) {
  const Parameter low{"low", "low", any_value(), "The lower limit."};
  const Parameter high{"high", "high", any_value(), "The upper limit."};
  add_distribution<double, 0>(
      ops, {"uniform", "a uniform distribution", {low, high}, draw_uniform, true});

  const Parameter center{"loc", "mu", any_value(), "The mean."};
  const Parameter sd{"scale", "sigma", at_least(0), "The standard deviation."};
  add_distribution<double, 0>(ops,
                              {"normal", "a normal distribution", {center, sd}, draw_normal, true});

  const Parameter rate{"lam", "lam", at_least(0), "The rate, which is one over the mean."};
  add_distribution<double, 1>(
      ops, {"exponential", "an exponential distribution", {rate}, draw_exponential});

  const Parameter shape{"alpha", "alpha", at_least(0), "The distribution's shape."};
  const Parameter scale{"beta", "beta", at_least(0), "The scale, so the mean is `alpha * beta`."};
  add_distribution<double, 1>(ops, {"gamma", "a gamma distribution", {shape, scale}, draw_gamma});

  const Parameter lambda{"lam", "lam", at_least(0), "The mean."};
  add_distribution<double, 1>(ops, {"poisson", "a Poisson distribution", {lambda}, draw_poisson});

  const Parameter size{"k", "k", count_from(0), "The successes to wait for, counting failures."};
  const Parameter chance{"p", "p", between(0, 1), "The probability of a success."};
  add_distribution<int64_t, 1>(ops, {"negative_binomial",
                                     "a negative binomial distribution",
                                     {size, chance},
                                     draw_negative_binomial});

  const Parameter mean{"mu", "mu", at_least(0), "The mean."};
  const Parameter dispersion{"alpha", "alpha", at_least(0),
                             "The dispersion: the variance is `mu + alpha * mu^2`."};
  add_distribution<double, 1>(ops, {"generalized_negative_binomial",
                                    "a negative binomial distribution with a given mean",
                                    {mean, dispersion},
                                    draw_generalized_negative_binomial});
}

}  // namespace mx
