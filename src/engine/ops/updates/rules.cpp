#include "ops/updates/rules.h"

#include <cmath>

namespace mx {
namespace {

bool is_number(const Operand& x, double number) { return !x.tensor && x.number == number; }

/// factor * x + y, in as few steps as the factor allows.
Tensor add_scaled(Operand factor, Tensor x, Tensor y) {
  if (is_number(factor, 0)) return y;
  if (is_number(factor, -1)) return y - x;
  return is_number(factor, 1) ? x + y : apply(Fn::multiply_add, x, factor, y);
}

Tensor root(Tensor x) { return apply(Fn::sqrt, x); }

}  // namespace

Operand times(Operand a, Operand b) {
  if (a.tensor) return scaled(a.tensor, b);
  return b.tensor ? Operand(scaled(b.tensor, a)) : Operand(a.number * b.number);
}

Tensor scaled(Tensor x, Operand factor) { return is_number(factor, 1) ? x : x * factor; }

Tensor clipped(Tensor x, double limit) { return limit < 0 ? x : apply(Fn::clip, x, -limit, limit); }

Tensor WeightUpdate::gathered(double share_kept) const {
  const Tensor steps = step_number.tensor
                           ? step_number.tensor
                           : constant(weight.builder(), step_number.number, {}, weight.dtype());
  // A power would lose the digits of a share that is close to 1.
  return -apply(Fn::expm1, steps * std::log(share_kept));
}

Tensor WeightUpdate::gradient() const { return clipped(scaled(raw_gradient, rescale), clip); }

Tensor WeightUpdate::clipped_then_decayed() const { return decayed(gradient()); }

Tensor WeightUpdate::decayed_then_clipped() const {
  return clipped(decayed(scaled(raw_gradient, rescale)), clip);
}

Tensor WeightUpdate::decayed(Tensor direction) const {
  return add_scaled(decay, weight, direction);
}

Tensor WeightUpdate::descend(Tensor direction) const {
  return apply(Fn::multiply_add, direction, step_size, weight);
}

Tensor WeightUpdate::keep(size_t state, Tensor value) { return new_states.at(state) = value; }

Tensor WeightUpdate::average(size_t state, double share_kept, Tensor value) {
  return keep(state, add_scaled(share_kept, states.at(state), scaled(value, 1 - share_kept)));
}

namespace update_rules {

Tensor sgd(const WeightUpdate& u) { return u.descend(u.clipped_then_decayed()); }

Tensor sgd_with_momentum(WeightUpdate& u, double momentum) {
  const Tensor g = u.clipped_then_decayed();
  return u.weight + u.keep(0, add_scaled(u.step_size, g, u.states.at(0) * momentum));
}

Tensor nesterov_in_steps(WeightUpdate& u, double momentum) {
  const Tensor step = u.clipped_then_decayed() * u.step_size;
  const Tensor velocity = u.keep(0, add_scaled(momentum, u.states.at(0), step));
  return u.weight + add_scaled(momentum, velocity, step);
}

Tensor nesterov_in_gradients(WeightUpdate& u, double momentum, double unit) {
  const Tensor g = u.gradient();
  const Tensor velocity = u.keep(0, add_scaled(unit, u.decayed(g), u.states.at(0) * momentum));
  return u.descend(add_scaled(momentum / unit, velocity, g));
}

Tensor rmsprop(WeightUpdate& u, double share_kept, double epsilon) {
  const Tensor g = u.decayed_then_clipped();
  return u.descend(g / root(u.average(0, share_kept, g * g) + epsilon));
}

Tensor centered_rmsprop(WeightUpdate& u, double share_kept, double momentum, double epsilon) {
  const Tensor g = u.decayed_then_clipped();
  const Tensor square = u.average(0, share_kept, g * g);
  const Tensor mean = u.average(1, share_kept, g);
  // Rounding can take the variance of a constant gradient below zero.
  const Tensor variance = apply(Fn::relu, square - mean * mean);
  const Tensor step = u.step_size * g / root(variance + epsilon);
  return u.weight + u.keep(2, add_scaled(momentum, u.states.at(2), step));
}

Tensor adam(WeightUpdate& u, const Averages& p) {
  const Tensor g = u.decayed_then_clipped();
  const Tensor mean = u.average(0, p.beta1, g);
  const Tensor square = u.average(1, p.beta2, g * g);
  return u.descend(mean / (root(square) + p.epsilon));
}

Tensor adamw_direction(WeightUpdate& u, const Averages& p, Operand mean_correction,
                       Operand square_correction) {
  const Tensor g = u.gradient();
  const Tensor mean = scaled(u.average(0, p.beta1, g), mean_correction);
  const Tensor square = scaled(u.average(1, p.beta2, g * g), square_correction);
  return u.decayed(mean / (root(square) + p.epsilon));
}

Tensor adagrad(WeightUpdate& u, double epsilon) {
  const Tensor g = u.gradient();
  const Tensor squares = u.keep(0, apply(Fn::multiply_add, g, g, u.states.at(0)));
  return u.descend(u.decayed(g / root(squares + epsilon)));
}

Tensor adadelta(WeightUpdate& u, double share_kept, double epsilon) {
  const Tensor g = u.gradient();
  const Tensor square = u.average(0, share_kept, g * g);
  const Tensor delta = g * root((u.states.at(1) + epsilon) / (square + epsilon));
  u.average(1, share_kept, delta * delta);
  return add_scaled(u.step_size, u.decayed(delta), u.weight);
}

}  // namespace update_rules
}  // namespace mx
