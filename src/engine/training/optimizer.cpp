#include "training/optimizer.h"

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

Tensor scaled(Tensor x, double factor) { return factor == 1 ? x : x * factor; }

/// factor * x + y, in as few steps as the factor allows.
Tensor add_scaled(double factor, Tensor x, Tensor y) {
  if (factor == 0) return y;
  return factor == 1 ? x + y : apply(Fn::multiply_add, x, factor, y);
}

Tensor multiply_add(Tensor a, Tensor b, Operand c) { return apply(Fn::multiply_add, a, b, c); }

Tensor root(Tensor x) { return apply(Fn::sqrt, x); }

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
  return params;
}

/// One weight's update. All of it is elementwise, so it fuses into one kernel.
class Optimizer::Formula {
 public:
  Formula(Optimizer& optimizer, size_t index, Tensor weight, Tensor gradient)
      : optimizer_(optimizer),
        params_(optimizer.params_),
        builder_(weight.builder()),
        states_(optimizer.states_[index]),
        weight_(weight),
        gradient_(optimizer.folds_rescale() ? gradient : scaled(gradient, params_.rescale_grad)),
        lr_mult_(multiplier(params_.lr_mult, index)),
        wd_(params_.wd * multiplier(params_.wd_mult, index)),
        step_size_(scaled(builder_.load(optimizer.step_size_), lr_mult_)) {}

  Tensor new_weight() {
    switch (params_.rule) {
      case Rule::kSgd:
        return sgd();
      case Rule::kNag:
        return params_.momentum == 0 ? sgd() : nag();
      case Rule::kRmsProp:
        return rmsprop();
      case Rule::kAdam:
        return adam();
      case Rule::kAdamW:
        return adamw();
      case Rule::kAdaGrad:
        return adagrad();
      case Rule::kAdaDelta:
        break;
    }
    return adadelta();
  }

 private:
  Tensor sgd() {
    const Tensor g = decayed(clipped(gradient_));
    if (params_.momentum == 0) return step_along(g);
    return weight_ + keep(0, multiply_add(g, step_size_, state(0) * params_.momentum));
  }

  // v = momentum * v + g + wd * weight, and the step is along momentum * v + g. Saved states hold v
  // times minus the starting rate, so that is the unit in which it is kept.
  Tensor nag() {
    const double unit = params_.learning_rate > 0 ? -params_.learning_rate : -1;
    const Tensor g = clipped(gradient_);
    const Tensor velocity = keep(0, add_scaled(unit, decayed(g), state(0) * params_.momentum));
    return step_along(add_scaled(params_.momentum / unit, velocity, g));
  }

  Tensor rmsprop() {
    const Tensor g = clipped(decayed(gradient_));
    const Tensor square = average(0, params_.gamma1, g * g);
    if (!params_.centered) return step_along(g / root(square + params_.epsilon));
    const Tensor mean = average(1, params_.gamma1, g);
    // Rounding can take the variance of a constant gradient below zero.
    const Tensor variance = apply(Fn::relu, square - mean * mean);
    const Tensor step = step_size_ * g / root(variance + params_.epsilon);
    return weight_ + keep(2, add_scaled(params_.gamma2, state(2), step));
  }

  Tensor adam() {
    const Tensor g = clipped(decayed(gradient_));
    const Tensor mean = average(0, params_.beta1, g);
    const Tensor square = average(1, params_.beta2, g * g);
    return step_along(mean / (root(square) + params_.epsilon));
  }

  Tensor adamw() {
    const Tensor g = clipped(gradient_);
    const Tensor mean = average(0, params_.beta1, g) * builder_.load(optimizer_.mean_correction_);
    const Tensor square =
        average(1, params_.beta2, g * g) * builder_.load(optimizer_.square_correction_);
    return step_along(decayed(mean / (root(square) + params_.epsilon)));
  }

  Tensor adagrad() {
    const Tensor g = clipped(gradient_);
    const Tensor history = keep(0, multiply_add(g, g, state(0)));
    return step_along(decayed(g / root(history + params_.epsilon)));
  }

  Tensor adadelta() {
    const Tensor g = clipped(gradient_);
    const Tensor square = average(0, params_.rho, g * g);
    const Tensor delta = g * root((state(1) + params_.epsilon) / (square + params_.epsilon));
    average(1, params_.rho, delta * delta);
    return weight_ - scaled(decayed(delta), lr_mult_);
  }

  Tensor clipped(Tensor g) const {
    const double limit = params_.clip_gradient;
    return limit < 0 ? g : apply(Fn::clip, g, -limit, limit);
  }

  Tensor decayed(Tensor g) const { return add_scaled(wd_, weight_, g); }
  Tensor step_along(Tensor direction) const { return multiply_add(direction, step_size_, weight_); }

  Tensor state(size_t number) { return builder_.load(state_array(number)); }

  Tensor keep(size_t number, Tensor value) {
    builder_.store(state_array(number), value);
    return value;
  }

  /// Moves a state toward `value`.
  Tensor average(size_t number, double decay, Tensor value) {
    if (decay == 0) return keep(number, value);
    return keep(number, add_scaled(decay, state(number), value * (1 - decay)));
  }

  const NDArray& state_array(size_t number) {
    while (states_.size() <= number) {
      states_.push_back(NDArray::zeros(weight_.shape(), optimizer_.context_));
    }
    return states_[number];
  }

  const Optimizer& optimizer_;
  const OptimizerParams& params_;
  Builder& builder_;
  std::vector<NDArray>& states_;
  Tensor weight_;
  Tensor gradient_;
  double lr_mult_;
  double wd_;
  Tensor step_size_;
};

Optimizer::Optimizer(const OptimizerParams& params, Context context)
    : params_(params), context_(context), step_size_(NDArray::zeros({1}, context)) {
  set_learning_rate(params.learning_rate);
  if (params.rule != Rule::kAdamW) return;
  step_number_ = scalar(1, context);
  mean_correction_ = scalar(1 / (1 - params.beta1), context);
  square_correction_ = scalar(1 / (1 - params.beta2), context);
}

Tensor Optimizer::update(size_t index, Tensor weight, Tensor gradient) {
  if (states_.size() <= index) states_.resize(index + 1);
  return Formula(*this, index, weight, gradient).new_weight();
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
  return params_.rule == Rule::kSgd && params_.wd == 0 && params_.clip_gradient < 0;
}

}  // namespace mx
