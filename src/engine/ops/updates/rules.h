#pragma once

#include "ir/tensor.h"

// The formulas that update a weight. The optimizers of training/ and the update operators both
// record these. Each is elementwise, so it fuses into one kernel, and gives the new weight.

namespace mx {

/// What one step of one weight starts from, and the states that it leaves.
struct WeightUpdate {
  Tensor weight;
  Tensor raw_gradient;
  Tensors states;
  /// Minus the learning rate, so that a step is one multiply-add.
  Operand step_size = 0.0;
  Operand decay = 0.0;
  Operand rescale = 1.0;
  /// A bound on the gradient's elements. Negative for none.
  double clip = -1;
  /// By position in `states`, with nothing for one that the rule leaves as it is.
  Tensors new_states = Tensors(states.size());

  /// Counted from 1, for the rules that are told it.
  Operand step_number = 1.0;

  /// `1 - share_kept ^ step_number`: how much weight an average that began at zero has gathered.
  Tensor gathered(double share_kept) const;

  /// Rescaled and clipped.
  Tensor gradient() const;
  /// The rules differ in whether weight decay is clipped too.
  Tensor clipped_then_decayed() const;
  Tensor decayed_then_clipped() const;
  /// `direction + decay * weight`.
  Tensor decayed(Tensor direction) const;

  /// The weight after a step against `direction`.
  Tensor descend(Tensor direction) const;

  /// Each sets a state, and gives its new value.
  Tensor keep(size_t state, Tensor value);
  Tensor average(size_t state, double share_kept, Tensor value);
};

/// A product that records no work where it can be had without.
Operand times(Operand a, Operand b);
Tensor scaled(Tensor x, Operand factor);
/// A negative limit is none.
Tensor clipped(Tensor x, double limit);

namespace update_rules {

struct Averages {
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

/// The comments name the states, in their order.
Tensor sgd(const WeightUpdate& u);
/// The last step.
Tensor sgd_with_momentum(WeightUpdate& u, double momentum);
/// The velocity. It is kept in steps, and the look-ahead includes weight decay.
Tensor nesterov_in_steps(WeightUpdate& u, double momentum);
/// The velocity. It is kept in gradients times `unit`, so a new rate applies to all of it at once,
/// and the look-ahead leaves weight decay out.
Tensor nesterov_in_gradients(WeightUpdate& u, double momentum, double unit);
/// The average square.
Tensor rmsprop(WeightUpdate& u, double share_kept, double epsilon);
/// The average square, the average gradient, and the last step.
Tensor centered_rmsprop(WeightUpdate& u, double share_kept, double momentum, double epsilon);
/// The average gradient and the average square. It has no bias correction.
Tensor adam(WeightUpdate& u, const Averages& p);
/// The same states. It gives the direction that AdamW and LAMB descend, and not the new weight. The
/// corrections multiply the two averages.
Tensor adamw_direction(WeightUpdate& u, const Averages& p, Operand mean_correction,
                       Operand square_correction);
/// The sum of squares.
Tensor adagrad(WeightUpdate& u, double epsilon);
/// The average squares of the gradient and of the step.
Tensor adadelta(WeightUpdate& u, double share_kept, double epsilon);

}  // namespace update_rules
}  // namespace mx
