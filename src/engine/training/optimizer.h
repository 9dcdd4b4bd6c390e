#pragma once

#include <string>
#include <vector>

#include "base/params.h"
#include "ops/updates/rules.h"

namespace mx {

/// The settings of every update rule. A rule reads those that it has.
struct OptimizerParams {
  enum class Rule { kSgd, kNag, kRmsProp, kAdam, kAdamW, kAdaGrad, kAdaDelta };

  Rule rule = Rule::kSgd;
  double learning_rate = 0.01;
  double wd = 0;
  double rescale_grad = 1;
  /// Negative for no clipping.
  double clip_gradient = -1;
  /// A bound on the norm of all the rescaled gradients together. Negative for none.
  double clip_global_norm = -1;
  double momentum = 0;
  bool centered = true;
  double gamma1 = 0.95;
  double gamma2 = 0.9;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double rho = 0.9;
  double epsilon = 1e-8;
  /// Factors on the learning rate and on `wd`, by the weight's index. Beyond their ends they are 1.
  std::vector<double> lr_mult;
  std::vector<double> wd_mult;

  static const ParamTable& table();
  /// Reads and checks fields by name. `rule` is "sgd", "nag" and so on.
  static OptimizerParams parse(const Attributes& attributes);
};

/// An update rule and its state on one device. What changes between steps lives in device memory,
/// so a program that records the rule is compiled once.
class Optimizer {
 public:
  Optimizer(const OptimizerParams& params, Context context);

  /// Records one step, and returns the new weights. A position stands for the same weight in every
  /// step, and its state starts as zeros. Positions with no gradient are passed over.
  Tensors step(const Tensors& weights, const Tensors& gradients);

  /// Touches the device only if the rate differs from the last.
  void set_learning_rate(double rate);

  /// All that the steps have changed: the very arrays, once each update has been recorded.
  std::vector<NDArray> state() const;

 private:
  Tensor update(size_t index, Tensor weight, Tensor gradient, Operand rescale);
  Tensor apply_rule(WeightUpdate& update) const;
  size_t state_count() const;
  /// What multiplies every gradient.
  Operand rescale_of(const Tensors& gradients) const;
  void count_step(Builder& builder) const;

  /// Whether rescale_grad is part of step_size_, which saves a multiplication for each element.
  bool folds_rescale() const;

  OptimizerParams params_;
  Context context_;
  /// The rate that step_size_ was last set from.
  double learning_rate_ = 0;
  /// Minus the learning rate.
  NDArray step_size_;
  /// For adamw: the number of the coming step, and the factors that unbias its two averages.
  NDArray step_number_;
  NDArray mean_correction_;
  NDArray square_correction_;
  std::vector<std::vector<NDArray>> states_;
};

}  // namespace mx
