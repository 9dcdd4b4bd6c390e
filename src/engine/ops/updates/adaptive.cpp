// Updates of weights that scale each element's step by its past gradients.

#include <cmath>

#include "ops/common.h"
#include "ops/updates/update.h"

namespace mx {
namespace {

constexpr const char* kMeanHelp = "The moving average of the gradient.";
constexpr const char* kSquareHelp = "The moving average of the gradient's square.";
constexpr const char* kEpsilonHelp = "Keeps divisors above zero.";
constexpr const char* kStepHelp = "The number of this step, from 1.";

Tensor root(Tensor x) { return apply(Fn::sqrt, x); }

struct AdamParams : UpdateParams {
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;

  update_rules::Averages averages() const { return {beta1, beta2, epsilon}; }
};

template <class Params>
Declaration<Params> with_averages(Declaration<Params> op) {
  return op.param("beta1", &AdamParams::beta1, any_value(), "The decay of the average gradient.")
      .param("beta2", &AdamParams::beta2, any_value(), "The decay of the average square.")
      .param("epsilon", &AdamParams::epsilon, any_value(), kEpsilonHelp);
}

Tensor adam(const AdamParams& p, WeightUpdate& u) { return update_rules::adam(u, p.averages()); }

struct FtmlParams : AdamParams {
  FtmlParams() { beta1 = 0.6; }
};

Tensor ftml(const FtmlParams& p, WeightUpdate& u) {
  const Tensor g = u.decayed_then_clipped();
  const Tensor square = u.average(1, p.beta2, g * g) / u.gathered(p.beta2);
  const Tensor divisor = u.keep(0, (root(square) + p.epsilon) * -u.gathered(p.beta1) / u.step_size);
  const Tensor growth = divisor - u.states[0] * p.beta1;
  return -u.keep(2, u.states[2] * p.beta1 + g * (1 - p.beta1) - growth * u.weight) / divisor;
}

struct LambParams : AdamParams {
  LambParams() { epsilon = 1e-6; }
  bool corrects_bias = true;
};

Tensor lamb_direction(const LambParams& p, WeightUpdate& u) {
  const auto correction = [&](double beta) {
    return p.corrects_bias ? Operand(1.0 / u.gathered(beta)) : 1.0;
  };
  return update_rules::adamw_direction(u, p.averages(), correction(p.beta1), correction(p.beta2));
}

struct TrustParams : UpdateParams {
  double lower = -1;
  double upper = -1;
};

void trust_shapes(const TrustParams&, ShapeQuery& query) {
  share_shape_with_output(query);
  if (const ShapeQuery::Known weight = query.inputs[0]) query.require(1, *weight);
  query.require(2, {1});
  query.require(3, {1});
}

Tensor lamb_step(const TrustParams& p, Call& call) {
  Tensor size = call[2];
  if (p.lower >= 0) size = apply(Fn::maximum, size, p.lower);
  if (p.upper >= 0) size = apply(Fn::minimum, size, p.upper);
  const Tensor trust = where(apply(Fn::logical_and, size, call[3]), size / call[3], 1.0);
  return call[0] - trust * call.operand(p.rate) * call[1];
}

struct RmsParams : UpdateParams {
  double gamma1 = 0.95;
  double gamma2 = 0.9;
  double epsilon = 1e-8;
  double weight_limit = -1;
};

Tensor rmsprop(const RmsParams& p, WeightUpdate& u) {
  return clipped(update_rules::rmsprop(u, p.gamma1, p.epsilon), p.weight_limit);
}

Tensor centered_rmsprop(const RmsParams& p, WeightUpdate& u) {
  return clipped(update_rules::centered_rmsprop(u, p.gamma1, p.gamma2, p.epsilon), p.weight_limit);
}

void add_rmsprop(Registry& ops, const char* name, const char* help, bool centered) {
  using P = RmsParams;
  std::vector<Input> states{{"n", kSquareHelp}};
  if (centered) states.insert(states.end(), {{"g", kMeanHelp}, {"delta", "The last step."}});
  Declaration<P> op = with_rate(add_update<P>(ops, name, help, states));
  op.param("gamma1", &P::gamma1, any_value(), "The decay of the moving averages.");
  if (centered) op.param("gamma2", &P::gamma2, any_value(), "The share of `delta` that is kept.");
  with_gradient_params(op.param("epsilon", &P::epsilon, any_value(), kEpsilonHelp))
      .param("clip_weights", &P::weight_limit, any_value(),
             "Limits the size of the new weights, unless it is negative.")
      .define(by_rule<P>(centered ? centered_rmsprop : rmsprop));
}

struct FtrlParams : UpdateParams {
  double penalty = 0.01;
  double beta = 1;
};

Tensor ftrl(const FtrlParams& p, WeightUpdate& u) {
  const Tensor g = u.gradient();
  const Tensor size = root(u.keep(1, u.states[1] + g * g));
  const Tensor z = u.keep(0, u.states[0] + g + (size - root(u.states[1])) * u.weight / u.step_size);
  const Tensor shrunk = apply(Fn::sign, z) * p.penalty - z;
  return where(apply(Fn::lesser_equal, apply(Fn::abs, z), p.penalty), 0.0,
               shrunk / (u.decay - (size + p.beta) / u.step_size));
}

void declare_lamb(Registry& ops) {
  const Declaration<LambParams> first = add_update<LambParams>(
      ops, "lamb_update_phase1",
      "The direction of a step of LAMB. It updates the averages, and gives "
      "`mean / (sqrt(var) + epsilon) + wd * weight`, for `lamb_update_phase2`.",
      {{"mean", kMeanHelp}, {"var", kSquareHelp}});
  with_gradient_params(
      with_averages(first)
          .operand_param("t", &UpdateParams::step, at_least(1).required(), kStepHelp)
          .param("bias_correction", &LambParams::corrects_bias, any_value(),
                 "Whether to allow for the averages having started at zero."),
      "clip_gradient", required())
      .define(by_rule<LambParams>(lamb_direction));

  with_rate(ops.add<TrustParams>("lamb_update_phase2",
                                 "A step of LAMB. It gives `weight - lr * r1 / r2 * g`, with 1 for "
                                 "the ratio if either norm is 0."))
      .inputs({{"weight", "The weights."},
               {"g", "The result of `lamb_update_phase1`."},
               {"r1", "The norm of `weight`."},
               {"r2", "The norm of `g`."}})
      .param("lower_bound", &TrustParams::lower, any_value(), "The least `r1`, unless negative.")
      .param("upper_bound", &TrustParams::upper, any_value(), "The greatest `r1`, unless negative.")
      .shapes(trust_shapes)
      .define(lamb_step);
}

void declare_leader_following(Registry& ops) {
  const Declaration<FtmlParams> moving = add_update<FtmlParams>(
      ops, "ftml_update", "A step of FTML, or Follow the Moving Leader. It gives `-z / d`.",
      {{"d", "The divisor."}, {"v", kSquareHelp}, {"z", "The average of adjusted gradients."}});
  with_gradient_params(
      with_averages(with_rate(moving))
          .operand_param("t", &UpdateParams::step, at_least(1).required(), kStepHelp),
      "clip_grad")
      .define(by_rule<FtmlParams>(ftml));

  const Declaration<FtrlParams> regularised = add_update<FtrlParams>(
      ops, "ftrl_update",
      "A step of FTRL, or Follow the Regularised Leader. A weight becomes 0 where `abs(z)` is at "
      "most `lamda1`.",
      {{"z", "The sum of adjusted gradients."}, {"n", "The sum of the gradient's squares."}});
  with_gradient_params(
      with_rate(regularised)
          .param("lamda1", &FtrlParams::penalty, any_value(), "The L1 penalty.")
          .param("beta", &FtrlParams::beta, any_value(), "Is added to `sqrt(n)` in the divisor."))
      .define(by_rule<FtrlParams>(ftrl));
}

}  // namespace

void declare_adaptive_updates(Registry& ops) {
  const Declaration<AdamParams> op = add_update<AdamParams>(
      ops, "adam_update",
      "A step of Adam, with no bias correction. It updates the averages with "
      "`grad + wd * weight`, and gives `weight - lr * mean / (sqrt(var) + epsilon)`.",
      {{"mean", kMeanHelp}, {"var", kSquareHelp}});
  with_gradient_params(with_averages(with_rate(op)))
      .ignored_param("lazy_update", ParamKind::kBool)
      .define(by_rule<AdamParams>(adam));

  add_rmsprop(ops, "rmsprop_update",
              "A step of RMSProp. With `g` for `grad + wd * weight`, it updates `n` and gives "
              "`weight - lr * g / sqrt(n + epsilon)`.",
              false);
  add_rmsprop(ops, "rmspropalex_update",
              "A step of centered RMSProp, with momentum. It updates the averages, sets `delta` to "
              "`gamma2 * delta - lr * (grad + wd * weight) / sqrt(n - g^2 + epsilon)`, and gives "
              "`weight + delta`.",
              true);

  declare_lamb(ops);
  declare_leader_following(ops);
}

}  // namespace mx
