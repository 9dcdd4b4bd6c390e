#include "training/optimizer.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "ir/tensor.h"

namespace mx {
namespace {

using Rule = OptimizerParams::Rule;

ParamTable make_table() {
  using P = OptimizerParams;
  const Constraint size = between(0, std::numeric_limits<float>::max());
  const Constraint share = between(0, 1);
  ParamTable table;
  table.add<P>("rule", &P::rule,
               one_of({"sgd", "nag", "rmsprop", "adam", "adamw", "adagrad", "adadelta"}),
               "The update rule.");
  table.add<P>("learning_rate", &P::learning_rate, size, "The size of a step.");
  table.add<P>("wd", &P::wd, size, "Weight decay.");
  table.add<P>("rescale_grad", &P::rescale_grad, any_value(), "Multiplies the gradient.");
  table.add<P>("clip_gradient", &P::clip_gradient, any_value(), "Bounds the gradient's elements.");
  table.add<P>("clip_global_norm", &P::clip_global_norm, any_value(),
               "Bounds the norm of all gradients.");
  table.add<P>("momentum", &P::momentum, size, "The share of the last step that is kept.");
  table.add<P>("centered", &P::centered, any_value(), "Whether rmsprop divides by the deviation.");
  table.add<P>("gamma1", &P::gamma1, share, "The decay of rmsprop's averages.");
  table.add<P>("gamma2", &P::gamma2, share, "The momentum of centered rmsprop.");
  table.add<P>("beta1", &P::beta1, share, "The decay of adam's average gradient.");
  table.add<P>("beta2", &P::beta2, share, "The decay of adam's average square.");
  table.add<P>("rho", &P::rho, share, "The decay of adadelta's averages.");
  table.add<P>("epsilon", &P::epsilon, size, "Keeps divisors above zero.");
  table.add<P>("lr_mult", &P::lr_mult, size, "Multiplies each weight's learning rate.");
  table.add<P>("wd_mult", &P::wd_mult, size, "Multiplies each weight's decay.");
  return table;
}

double multiplier(const std::vector<double>& multipliers, size_t index) {
  return index < multipliers.size() ? multipliers[index] : 1;
}

NDArray scalar(double value, Context context) {
  return NDArray::from({static_cast<float>(value)}, {1}, context);
}

/// 1 / (1 - beta^step), accurate for a beta near 1.
Tensor bias_correction(double beta, Tensor step) {
  return -1.0 / apply(Fn::expm1, step * std::log(std::fmax(beta, 1e-30)));
}

}  // namespace

const ParamTable& OptimizerParams::table() {
  static const ParamTable table = make_table();
  return table;
}

OptimizerParams OptimizerParams::parse(const Attributes& attributes) {
  OptimizerParams params;
  table().parse(attributes, &params);
  if (params.rule == Rule::kAdamW && (params.beta1 == 1 || params.beta2 == 1)) {
    fail(ErrorKind::kArgument, "`beta1` and `beta2` must be below 1 for adamw.");
  }
  if (params.clip_global_norm == 0) {
    fail(ErrorKind::kArgument, "`clip_global_norm` must be above 0, or negative for no clipping.");
  }
  return params;
}

Optimizer::Optimizer(const OptimizerParams& params, Context context)
    : params_(params), context_(context), step_size_(NDArray::zeros({1}, context)) {
  set_learning_rate(params.learning_rate);
  if (params.rule != Rule::kAdamW) return;
  step_number_ = scalar(1, context);
  mean_correction_ = scalar(1 / (1 - params.beta1), context);
  square_correction_ = scalar(1 / (1 - params.beta2), context);
}

Tensors Optimizer::step(const Tensors& weights, const Tensors& gradients) {
  Tensors results(weights.size());
  const auto first = std::find_if(gradients.begin(), gradients.end(),
                                  [](Tensor gradient) { return static_cast<bool>(gradient); });
  if (first == gradients.end()) return results;
  const Operand rescale = rescale_of(gradients);
  states_.resize(weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    if (gradients[i]) results[i] = update(i, weights[i], gradients[i], rescale);
  }
  count_step(first->builder());
  return results;
}

Operand Optimizer::rescale_of(const Tensors& gradients) const {
  if (folds_rescale()) return 1.0;
  if (params_.clip_global_norm < 0) return params_.rescale_grad;
  // The norm is taken in a unit far above the limit, so that the squares of an exploding gradient
  // do not overflow. What underflows instead is too small to matter beside the limit.
  constexpr double kLimitsInUnit = 0x1p32;
  const double to_units = params_.rescale_grad / params_.clip_global_norm / kLimitsInUnit;
  Tensors sums;
  for (const Tensor& gradient : gradients) {
    if (!gradient) continue;
    const Tensor g = gradient * to_units;
    sums.push_back(reduce_all(Reduce::Kind::kSum, g * g));
  }
  const Tensor norm = apply(Fn::sqrt, reduce_all(Reduce::Kind::kSum, concat(sums, 0)));
  return params_.rescale_grad / apply(Fn::maximum, norm * kLimitsInUnit, 1.0);
}

Tensor Optimizer::update(size_t index, Tensor weight, Tensor gradient, Operand rescale) {
  Builder& builder = weight.builder();
  std::vector<NDArray>& arrays = states_[index];
  while (arrays.size() < state_count()) {
    arrays.push_back(NDArray::zeros(weight.shape(), context_, weight.dtype()));
  }
  Tensors states;
  for (const NDArray& array : arrays) states.push_back(builder.load(array));
  // Adadelta has no learning rate.
  const Operand step_size =
      params_.rule == Rule::kAdaDelta ? Operand(-1.0) : Operand(builder.load(step_size_));
  WeightUpdate update{weight,
                      gradient,
                      states,
                      times(step_size, multiplier(params_.lr_mult, index)),
                      params_.wd * multiplier(params_.wd_mult, index),
                      rescale,
                      params_.clip_gradient};
  const Tensor result = apply_rule(update);
  for (size_t i = 0; i < arrays.size(); ++i) builder.store(arrays[i], update.new_states[i]);
  return result;
}

size_t Optimizer::state_count() const {
  switch (params_.rule) {
    case Rule::kSgd:
    case Rule::kNag:
      return params_.momentum == 0 ? 0 : 1;
    case Rule::kRmsProp:
      return params_.centered ? 3 : 1;
    case Rule::kAdaGrad:
      return 1;
    case Rule::kAdam:
    case Rule::kAdamW:
    case Rule::kAdaDelta:
      break;
  }
  return 2;
}

Tensor Optimizer::apply_rule(WeightUpdate& update) const {
  using namespace update_rules;
  const OptimizerParams& p = params_;
  const Averages averages{p.beta1, p.beta2, p.epsilon};
  Builder& builder = update.weight.builder();
  switch (p.rule) {
    case Rule::kSgd:
      return p.momentum == 0 ? sgd(update) : sgd_with_momentum(update, p.momentum);
    case Rule::kNag:
      if (p.momentum == 0) return sgd(update);
      // Saved states hold the velocity times minus the starting rate.
      return nesterov_in_gradients(update, p.momentum, p.learning_rate > 0 ? -p.learning_rate : -1);
    case Rule::kRmsProp:
      return p.centered ? centered_rmsprop(update, p.gamma1, p.gamma2, p.epsilon)
                        : rmsprop(update, p.gamma1, p.epsilon);
    case Rule::kAdam:
      return adam(update, averages);
    case Rule::kAdamW:
      return update.descend(adamw_direction(update, averages, builder.load(mean_correction_),
                                            builder.load(square_correction_)));
    case Rule::kAdaGrad:
      return adagrad(update, p.epsilon);
    case Rule::kAdaDelta:
      break;
  }
  return adadelta(update, p.rho, p.epsilon);
}

// The corrections are computed a step ahead. Were they computed in their own step, they would fuse
// into each weight's update and be evaluated once for each element.
void Optimizer::count_step(Builder& builder) const {
  if (!step_number_) return;
  const Tensor next = builder.load(step_number_) + 1.0;
  builder.store(step_number_, next);
  builder.store(mean_correction_, bias_correction(params_.beta1, next));
  builder.store(square_correction_, bias_correction(params_.beta2, next));
}

void Optimizer::set_learning_rate(double rate) {
  if (rate == learning_rate_) return;
  const auto step_size = static_cast<float>(-rate * (folds_rescale() ? params_.rescale_grad : 1));
  step_size_.write(&step_size, DType::kFloat32);
  learning_rate_ = rate;
}

std::vector<NDArray> Optimizer::state() const {
  std::vector<NDArray> arrays;
  if (step_number_) arrays = {step_number_, mean_correction_, square_correction_};
  for (const std::vector<NDArray>& own : states_)
    arrays.insert(arrays.end(), own.begin(), own.end());
  return arrays;
}

bool Optimizer::folds_rescale() const {
  return params_.rule == Rule::kSgd && params_.wd == 0 && params_.clip_gradient < 0 &&
         params_.clip_global_norm < 0;
}

}  // namespace mx
