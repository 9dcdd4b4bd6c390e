// The hinge loss, the summed cross-entropy, and the penalty for sparse activations.

#include <cmath>

#include "ops/common.h"
#include "ops/losses/label_checks.h"
#include "ops/losses/loss_values.h"
#include "ops/registry.h"

namespace mx {
namespace {

/// One label for each vector along the fastest axis.
void require_labels(ShapeQuery& query) {
  const ShapeQuery::Known& data = query.inputs[0];
  if (!data) return;
  require_rank("data", *data, 2);
  query.require(1, part_of(*data, 0, static_cast<int>(data->size()) - 1),
                text("`data` has dim ", *data, ", and each column needs one label"));
}

/// 1 for the score of each label, and 0 for the others.
Tensor marks_of(Tensor scores, Tensor label) {
  Shape column = label.shape();
  column.push_back(1);
  return apply(Fn::equal, reshape(label, column),
               iota(scores.builder(), scores.dim(-1), scores.dtype()));
}

struct SvmParams {
  double margin = 1;
  double weight = 1;
  bool is_linear = false;
};

Tensor svm_output(const SvmParams& p, Call& call) {
  const Tensor scores = call[0];
  const Tensor label = call[1];
  const auto gradient = [=] {
    check_class_numbers(label, scores.dim(-1));
    const Tensor target = where(marks_of(scores, label), 1.0, -1.0);
    const Tensor shortfall = apply(Fn::relu, p.margin - target * scores);
    return target * (p.is_linear ? apply(Fn::sign, shortfall) : shortfall * 2.0) * -p.weight;
  };
  call.builder.add_loss(scores, gradient, [=] {
    const Tensor margins = where(marks_of(scores, label), scores, -scores);
    const Tensor shortfall = apply(Fn::relu, p.margin - margins);
    return mean_of_all(p.is_linear ? shortfall : apply(Fn::square, shortfall));
  });
  return loss_output(scores);
}

Tensor softmax_cross_entropy(const NoParams&, Call& call) {
  constexpr double kLeastProbability = 1e-8;
  const Tensor logs = softmax(call[0], -1, true);
  check_class_numbers(call[1], logs.dim(-1));
  const Tensor marks = marks_of(logs, call[1]);
  const Tensor losses = where(marks, apply(Fn::minimum, -logs, -std::log(kLeastProbability)), 0.0);
  // A sample whose loss is capped still learns.
  return with_gradient(reduce_all(Reduce::Kind::kSum, losses), {call[0]},
                       [=](Tensor g) { return Tensors{(apply(Fn::exp, logs) - marks) * g}; });
}

struct SparsenessParams {
  double target = 0.1;
  double penalty = 1e-3;
  double momentum = 0.9;
};

void sparseness_shapes(const SparsenessParams&, ShapeQuery& query) {
  share_shape_with_output(query);
  const ShapeQuery::Known& data = query.inputs[0];
  if (!data) return;
  if (data->size() != 2) {
    fail(ErrorKind::kShape, "`data` has dim ", *data, ", but needs units x samples.");
  }
  query.require(1, {data->back()}, text("`data` has ", data->back(), " units"));
}

Tensor attach_sparseness(const SparsenessParams& p, Call& call) {
  const Tensor x = call[0];
  if (!call.training) return x;
  const double rate = (1 - p.momentum) / static_cast<double>(x.dim(0));
  const Tensor average = call[1] * p.momentum + sum_to(x, call[1].shape()) * rate;
  call.update(1, average);
  return with_gradient(x, {x}, [p, average](Tensor g) {
    return Tensors{g + p.penalty * ((1 - p.target) / (1.0 - average) - p.target / average)};
  });
}

}  // namespace

void declare_penalties(Registry& ops) {
  const std::vector<Input> scores_and_labels{
      {"data", "The scores, with a column for each sample."},
      {"label", "The class of each sample, counted from 0."}};

  ops.add<SvmParams>(
         "SVMOutput",
         "The output layer of a one-against-all support vector machine. It passes "
         "`data` on, and trains by the hinge loss `pmax(margin - t * data, 0)^2`, where "
         "`t` is 1 for the labelled class and -1 for the others.")
      .inputs(scores_and_labels)
      .param("margin", &SvmParams::margin, any_value(), "How far from 0 the scores should be.")
      .param("regularization_coefficient", &SvmParams::weight, any_value(),
             "Multiplies the gradient.")
      .param("use_linear", &SvmParams::is_linear, any_value(), "Whether to leave out the square.")
      .shapes([](const SvmParams&, ShapeQuery& query) {
        share_shape_with_output(query);
        require_labels(query);
      })
      .define(svm_output);

  ops.add("softmax_cross_entropy",
          "The cross-entropy of the softmax of scores, summed over the samples. A probability "
          "below 1e-8 counts as 1e-8. To train by it, pass it to `MakeLoss`.")
      .inputs(scores_and_labels)
      .shapes([](const NoParams&, ShapeQuery& query) { require_labels(query); })
      .define(softmax_cross_entropy);

  using P = SparsenessParams;
  ops.add<P>("IdentityAttachKLSparseReg",
             "Trains units to be seldom active. It passes `data` on, and adds to its gradient that "
             "of the Kullback-Leibler divergence between `sparseness_target` and each unit's "
             "moving average.")
      .inputs({{"data", "Activations between 0 and 1, of dim `c(units, samples)`."},
               {"moving_avg", "The moving average of each unit.", Input::Role::kAuxiliary}})
      .param("sparseness_target", &P::target, between(0, 1), "The mean activation to aim for.")
      .param("penalty", &P::penalty, any_value(), "Multiplies the divergence.")
      .param("momentum", &P::momentum, between(0, 1),
             "The share of the moving average that each batch leaves in place.")
      .shapes(sparseness_shapes)
      .define(attach_sparseness);
}

}  // namespace mx
