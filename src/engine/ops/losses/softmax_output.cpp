// The softmax with a cross-entropy loss.

#include <algorithm>
#include <cmath>

#include "ops/common.h"
#include "ops/losses/label_checks.h"
#include "ops/losses/loss_values.h"
#include "ops/registry.h"

namespace mx {
namespace {

enum class Normalization { kBatch, kNone, kValid };

struct SoftmaxOutputParams {
  double grad_scale = 1;
  double ignore_label = -1;
  bool multi_output = false;
  bool use_ignore = false;
  bool preserve_shape = false;
  Normalization normalization = Normalization::kNone;
  bool out_grad = false;
  double smooth_alpha = 0;
};

/// `data` as [cases, classes], or with multi_output as [samples, classes, positions].
Shape by_class(const SoftmaxOutputParams& p, const Shape& data) {
  const int rank = static_cast<int>(data.size());
  if (p.multi_output) {
    require_rank("data", data, 2);
    return {data[0], data[1], element_count(data, 2, rank)};
  }
  const int first_class_axis = p.preserve_shape ? rank - 1 : 1;
  return {element_count(data, 0, first_class_axis), element_count(data, first_class_axis, rank)};
}

void softmax_output_shapes(const SoftmaxOutputParams& p, ShapeQuery& query) {
  share_shape_with_output(query);
  const ShapeQuery::Known& data = query.inputs[0];
  const ShapeQuery::Known& label = query.inputs[1];
  if (!data || label == data) return;
  const Shape wanted = p.preserve_shape && !p.multi_output
                           ? without_axes(*data, {static_cast<int64_t>(data->size()) - 1})
                           : without_axes(by_class(p, *data), {1});
  if (label && label->front() == wanted.front() && element_count(*label) == element_count(wanted)) {
    return;
  }
  const bool has_unused_axes = data->size() > 2 && !p.multi_output && !p.preserve_shape;
  query.require(1, wanted,
                text("`data` of dim ", *data, " needs class numbers of dim ", wanted,
                     " or probabilities of its own dim",
                     has_unused_axes ? " (for several labels a sample, set `multi_output` or "
                                       "`preserve_shape`)"
                                     : ""));
}

void check_labels(const SoftmaxOutputParams& p, Tensor probabilities, Tensor label,
                  bool are_classes) {
  if (probabilities.dim(1) == 1) {
    fail_if(
        constant(label.builder(), 1, {1}),
        "A softmax over one unit is always 1, so the network cannot learn. Give the layer before "
        "it one unit for each class, or use LogisticRegressionOutput.");
  } else if (are_classes) {
    check_class_numbers(label, probabilities.dim(1),
                        p.use_ignore ? std::optional(std::trunc(p.ignore_label)) : std::nullopt,
                        " To skip a label, set `ignore_label` and `use_ignore = TRUE`. "
                        "Probabilities need the dim of the output.");
  } else {
    check_distributions(reshape(label, probabilities.shape()));
  }
}

/// What each class's probability should be. `label` has extent 1 along the class axis.
Tensor targets(const SoftmaxOutputParams& p, Tensor label, int64_t classes) {
  const Tensor numbers = iota(label.builder(), classes, label.dtype());
  if (p.multi_output) return apply(Fn::equal, reshape(numbers, {classes, 1}), label);
  const Tensor is_label = apply(Fn::equal, numbers, label);
  if (p.smooth_alpha == 0) return is_label;
  const auto others = static_cast<double>(std::max<int64_t>(classes - 1, 1));
  return where(is_label, 1 - p.smooth_alpha, p.smooth_alpha / others);
}

Tensor scaled(Tensor x, double factor) { return factor == 1 ? x : x * factor; }

/// With extent 1 along the class axis.
Tensor class_numbers(Tensor probabilities, Tensor given) {
  Shape shape = probabilities.shape();
  shape[1] = 1;
  return reshape(given, shape);
}

Tensor mean_class_loss(const SoftmaxOutputParams& p, Tensor probabilities, Tensor given) {
  const Tensor label = class_numbers(probabilities, given);
  const Tensor losses = surprise(take_along(probabilities, label, 1));
  if (!p.use_ignore) return mean_of_all(losses);
  const Tensor counted = apply(Fn::not_equal, label, std::trunc(p.ignore_label));
  const Tensor count = reduce_all(Reduce::Kind::kSum, counted);
  return reduce_all(Reduce::Kind::kSum, losses * counted) / apply(Fn::maximum, count, 1.0);
}

Tensor class_gradient(const SoftmaxOutputParams& p, Tensor probabilities, Tensor given) {
  const int64_t classes = probabilities.dim(1);
  const Tensor label = class_numbers(probabilities, given);
  const auto counted = [&] { return apply(Fn::not_equal, label, std::trunc(p.ignore_label)); };
  Tensor gradient = probabilities - targets(p, label, classes);
  if (p.use_ignore) gradient = where(counted(), gradient, 0.0);
  if (p.normalization == Normalization::kValid) {
    const Tensor count = reduce_all(Reduce::Kind::kSum, counted());
    return gradient * (p.grad_scale / apply(Fn::maximum, count, 1.0));
  }
  const int64_t positions = p.multi_output ? label.dim(2) : 1;
  const int64_t cases = p.normalization == Normalization::kBatch ? label.dim(0) : 1;
  return scaled(gradient, p.grad_scale / static_cast<double>(positions * cases));
}

Tensor softmax_output(const SoftmaxOutputParams& p, Call& call) {
  const Tensor data = call[0];
  const Tensor label = call[1];
  const Tensor probabilities = softmax(reshape(data, by_class(p, data.shape())), 1);
  const Tensor output = reshape(probabilities, data.shape());
  const auto gradient = [=] {
    check_labels(p, probabilities, label, label.shape() != data.shape());
    if (label.shape() == data.shape()) return scaled(output - label, p.grad_scale);
    return reshape(class_gradient(p, probabilities, label), data.shape());
  };
  if (p.out_grad && !call.builder.ignores_losses()) {
    return with_gradient(output, {data}, [=](Tensor g) { return Tensors{gradient() * g}; });
  }
  call.builder.add_loss(data, gradient, [=] {
    if (label.shape() != data.shape()) return mean_class_loss(p, probabilities, label);
    return mean_of_all(label * surprise(output)) * static_cast<double>(probabilities.dim(1));
  });
  return loss_output(output);
}

}  // namespace

void declare_softmax_output(Registry& ops) {
  using P = SoftmaxOutputParams;
  ops.add<P>("SoftmaxOutput",
             "The output layer for classification. It gives the softmax of `data`, and trains by "
             "cross-entropy: the gradient of `data` is the probabilities minus their targets, "
             "whatever follows the layer.")
      .alias("Softmax")
      .inputs({{"data", "The scores, of dim `c(classes, samples)`."},
               {"label",
                "Class numbers that count from 0, or probabilities with the dim of `data`, which "
                "sum to 1. Training on any others is an error. Probabilities are never ignored, "
                "smoothed or normalised."}})
      .param("grad_scale", &P::grad_scale, any_value(), "Multiplies the gradient.")
      .param("ignore_label", &P::ignore_label, any_value(),
             "The label that `use_ignore` skips, and that `\"valid\"` does not count.")
      .param("multi_output", &P::multi_output, any_value(),
             "Whether classes lie along the last dimension but one, with a label for each "
             "position before it, as in image segmentation. Unless `normalization` is "
             "`\"valid\"`, the gradient is divided by the number of positions.")
      .param("use_ignore", &P::use_ignore, any_value(),
             "Whether cases labelled `ignore_label` get no gradient.")
      .param("preserve_shape", &P::preserve_shape, any_value(),
             "Whether classes lie along the first dimension, with a label for each position after "
             "it. By default all the values of a sample are its classes.")
      .param("normalization", &P::normalization, one_of({"batch", "null", "valid"}),
             "Divides the gradient by the batch size, by nothing, or by the number of labels other "
             "than `ignore_label`.")
      .param("out_grad", &P::out_grad, any_value(),
             "Whether to multiply the gradient by the one that reaches the output.")
      .param("smooth_alpha", &P::smooth_alpha, between(0, 1),
             "Label smoothing: the probability that the target spreads over the other classes. It "
             "has no effect with `multi_output`.")
      .shapes(softmax_output_shapes)
      .define(softmax_output);
}

}  // namespace mx
