// The random_pdf operators: densities and probabilities.

#include <algorithm>
#include <limits>

#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

constexpr double kImpossible = -std::numeric_limits<double>::infinity();
constexpr double kLogRootTwoPi = 0.9189385332046728;

struct DensityParams {
  bool is_log = false;
};

/// From the samples, [distributions, samples], and the parameters, each [distributions, 1].
using LogDensity = Tensor (*)(Tensor x, const Tensors& parameters);

Tensor log_of(Tensor x) { return apply(Fn::log, x); }
Tensor log_gamma(Tensor x) { return apply(Fn::gammaln, x); }

/// The logarithm of base^exponent, where 0^0 is 1.
Tensor log_power(Tensor base, Tensor exponent) {
  return exponent * log_of(where(apply(Fn::logical_or, base, exponent), base, 1.0));
}

/// `density` sees 1 in place of a negative sample, so that no NaN reaches the gradients.
template <LogDensity density>
Tensor from_zero(Tensor x, const Tensors& p) {
  const Tensor is_outside = apply(Fn::lesser, x, 0.0);
  return where(is_outside, kImpossible, density(where(is_outside, 1.0, x), p));
}

/// A count gets no gradient.
template <LogDensity density>
Tensor of_counts(Tensor x, const Tensors& p) {
  return from_zero<density>(stop_gradient(x), p);
}

Tensor uniform(Tensor x, const Tensors& p) {
  const Tensor is_outside = apply(Fn::lesser, x, p[0]) + apply(Fn::greater, x, p[1]);
  return where(is_outside, kImpossible, -log_of(p[1] - p[0]));
}

Tensor normal(Tensor x, const Tensors& p) {
  return apply(Fn::square, (x - p[0]) / p[1]) * -0.5 - (log_of(p[1]) + kLogRootTwoPi);
}

Tensor exponential(Tensor x, const Tensors& p) { return log_of(p[0]) - p[0] * x; }

Tensor gamma_by_rate(Tensor x, const Tensors& p) {
  return p[0] * log_of(p[1]) - log_gamma(p[0]) + log_power(x, p[0] - 1.0) - p[1] * x;
}

Tensor poisson(Tensor x, const Tensors& p) {
  return log_power(p[0], x) - p[0] - log_gamma(x + 1.0);
}

/// The logarithm of the number of orders of x failures before the k-th success.
Tensor log_orders(Tensor x, Tensor k) {
  return log_gamma(x + k) - log_gamma(k) - log_gamma(x + 1.0);
}

Tensor negative_binomial(Tensor x, const Tensors& p) {
  return log_orders(x, p[0]) + p[0] * log_of(p[1]) + log_power(1.0 - p[1], x);
}

/// With no dispersion it is Poisson's.
Tensor generalized_negative_binomial(Tensor x, const Tensors& p) {
  const Tensor dispersion = where(p[1], p[1], 1.0);
  const Tensor odds = p[0] * dispersion;
  const Tensor k = 1.0 / dispersion;
  const Tensor dispersed = log_orders(x, k) + log_power(odds, x) - (x + k) * apply(Fn::log1p, odds);
  return where(p[1], dispersed, poisson(x, p));
}

bool starts_with(const Shape& shape, const Shape& start) {
  return shape.size() >= start.size() && std::equal(start.begin(), start.end(), shape.begin());
}

void density_shapes(const DensityParams& /*p*/, ShapeQuery& query) {
  const ShapeQuery::Known known = query.inputs[1] ? query.inputs[1] : query.inputs.back();
  for (size_t i = 1; known && i < query.inputs.size(); ++i) query.require(i, *known);
}

Tensor finish(const DensityParams& p, Tensor log_density, const Shape& shape) {
  return reshape(p.is_log ? log_density : apply(Fn::exp, log_density), shape);
}

Tensor evaluate(LogDensity density, const DensityParams& p, Call& call) {
  const Tensor x = call[0];
  if (!starts_with(x.shape(), call[1].shape())) {
    fail(ErrorKind::kShape, "`sample` has dim ", x.shape(),
         ", but must end with the dim of the parameters, ", call[1].shape(), ".");
  }
  const int64_t count = call[1].size();
  Tensors parameters(call.inputs.begin() + 1, call.inputs.end());
  for (Tensor& parameter : parameters) parameter = reshape(parameter, {count, 1});
  return finish(p, density(reshape(x, {count, x.size() / count}), parameters), x.shape());
}

Tensor dirichlet(const DensityParams& p, Call& call) {
  const Shape result = part_of(call[0].shape(), 0, call[0].rank() - 1);
  const Shape batch = part_of(call[1].shape(), 0, call[1].rank() - 1);
  const int64_t parts = call[1].dim(-1);
  if (call[0].dim(-1) != parts || !starts_with(result, batch)) {
    fail(ErrorKind::kShape, "`sample` has dim ", call[0].shape(), " and `alpha` has dim ",
         call[1].shape(), ", but `sample` must start with the first dimension of `alpha` and end ",
         "with its others.");
  }
  const int64_t count = element_count(batch);
  const Tensor x = reshape(call[0], {count, element_count(result) / count, parts});
  const Tensor alpha = reshape(call[1], {count, 1, parts});
  const Tensor scale = log_gamma(sum(alpha, {2})) - sum(log_gamma(alpha), {2});
  return finish(p, sum(log_power(x, alpha - 1.0), {2}) + scale, result);
}

Declaration<DensityParams> add_pdf(Registry& ops, const char* name, const std::string& help) {
  return ops.add<DensityParams>(text("_random_pdf_", name), help)
      .alias(text("random_pdf_", name).c_str())
      .param("is_log", &DensityParams::is_log, any_value(), "Whether to give the logarithm.");
}

void add_density(Registry& ops, const char* name, const char* help, LogDensity density,
                 std::vector<Input> inputs) {
  inputs.insert(inputs.begin(),
                {"sample",
                 "Where to evaluate it. Its dim ends with that of the parameters, each element of "
                 "which is one distribution."});
  add_pdf(ops, name, help)
      .inputs(std::move(inputs))
      .shapes(density_shapes)
      .define([density](const DensityParams& p, Call& call) { return evaluate(density, p, call); });
}

}  // namespace

void declare_densities(Registry& ops) {
  add_density(ops, "uniform", "The density of uniform distributions.", uniform,
              {{"low", "The lower limits."}, {"high", "The upper limits."}});

  add_density(ops, "normal", "The density of normal distributions.", normal,
              {{"mu", "The means."}, {"sigma", "The standard deviations."}});

  add_density(ops, "exponential", "The density of exponential distributions.",
              from_zero<exponential>, {{"lam", "The rates."}});

  add_density(ops, "gamma", "The density of gamma distributions.", from_zero<gamma_by_rate>,
              {{"alpha", "The shapes."},
               {"beta", "The rates, although the samplers take `beta` as a scale."}});

  add_density(ops, "poisson", "The probability of counts under Poisson distributions.",
              of_counts<poisson>, {{"lam", "The means."}});

  add_density(ops, "negative_binomial",
              "The probability of counts under negative binomial distributions.",
              of_counts<negative_binomial>,
              {{"k", "The successes to wait for, counting failures."},
               {"p", "The probabilities of a success."}});

  add_density(
      ops, "generalized_negative_binomial",
      "The probability of counts under negative binomial distributions with given means.",
      of_counts<generalized_negative_binomial>,
      {{"mu", "The means."}, {"alpha", "The dispersions: a variance is `mu + alpha * mu^2`."}});

  add_pdf(ops, "dirichlet", "The density of Dirichlet distributions.")
      .inputs(
          {{"sample", "Shares that sum to 1 along the first dimension, which the result lacks."},
           {"alpha",
            "The concentrations, along the first dimension. Any other dimensions count "
            "distributions, and are the last ones of `sample`."}})
      .define(dirichlet);
}

}  // namespace mx
