// Regression outputs, and the operators that start or stop a gradient.

#include "ops/common.h"
#include "ops/losses/label_checks.h"
#include "ops/losses/loss_values.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct RegressionParams {
  double grad_scale = 1;
};

void regression_shapes(const RegressionParams&, ShapeQuery& query) {
  share_shape_with_output(query);
  const ShapeQuery::Known& data = query.inputs[0];
  const ShapeQuery::Known& label = query.inputs[1];
  if (!data) return;
  if (label && label->front() == data->front() && element_count(*label) == element_count(*data)) {
    return;
  }
  const bool is_one_a_sample = data->size() == 2 && data->back() == 1;
  query.require(1, is_one_a_sample ? Shape{data->front()} : *data,
                text("`data` has dim ", *data, ", and each value needs one label"));
}

/// One element's loss, or its gradient with respect to `data`.
using Comparison = Tensor (*)(Tensor output, Tensor label);

Tensor squared_error(Tensor output, Tensor label) { return apply(Fn::square, output - label); }

Tensor absolute_error(Tensor output, Tensor label) { return apply(Fn::abs, output - label); }

Tensor difference(Tensor output, Tensor label) { return output - label; }

Tensor direction(Tensor output, Tensor label) {
  return where(apply(Fn::greater, output, label), 1.0, -1.0);
}

void add_regression(Registry& ops, const char* name, const char* help, Fn link, Comparison loss,
                    Comparison residual) {
  ops.add<RegressionParams>(name, text(help,
                                       " The gradient is averaged over the outputs of a sample, "
                                       "and does not depend on what follows the layer."))
      .inputs({{"data", "The input, with samples along the last dimension."},
               {"label", "The target for each value of `data`."}})
      .param("grad_scale", &RegressionParams::grad_scale, any_value(), "Multiplies the gradient.")
      .shapes(regression_shapes)
      .define([link, loss, residual](const RegressionParams& p, Call& call) {
        const Tensor data = call[0];
        const Tensor label = reshape(call[1], data.shape());
        const Tensor output = link == Fn::identity ? data : apply(link, data);
        const auto outputs = static_cast<double>(element_count(data.shape(), 1, data.rank()));
        const double scale = p.grad_scale / outputs;
        call.builder.add_loss(
            data,
            [=] {
              if (link == Fn::sigmoid) check_probabilities(label);
              return residual(output, label) * scale;
            },
            [=] { return mean_of_all(loss(output, label)); });
        return loss_output(output);
      });
}

enum class Normalization { kBatch, kNone, kValid };

struct MakeLossParams {
  double grad_scale = 1;
  double valid_thresh = 0;
  Normalization normalization = Normalization::kNone;
};

Tensor loss_gradient(const MakeLossParams& p, Tensor loss) {
  if (p.normalization == Normalization::kValid) {
    const Tensor count = reduce_all(Reduce::Kind::kSum, apply(Fn::greater, loss, p.valid_thresh));
    return broadcast_to(p.grad_scale / apply(Fn::maximum, count, 1.0), loss.shape());
  }
  const int64_t samples = p.normalization == Normalization::kBatch ? loss.dim(0) : 1;
  return constant_like(loss, p.grad_scale / static_cast<double>(samples));
}

Tensor make_loss(const MakeLossParams& p, Call& call) {
  const Tensor loss = call[0];
  call.builder.add_loss(
      loss, [p, loss] { return loss_gradient(p, loss); }, [loss] { return mean_of_all(loss); });
  return loss_output(loss);
}

}  // namespace

void declare_regression_losses(Registry& ops) {
  add_regression(ops, "LinearRegressionOutput",
                 "The output layer for least squares. It passes `data` on, and gives it the "
                 "gradient `data - label`.",
                 Fn::identity, squared_error, difference);
  add_regression(ops, "LogisticRegressionOutput",
                 "The output layer for yes-or-no targets. It gives `plogis(data)`, and trains by "
                 "cross-entropy, with the gradient `plogis(data) - label`.",
                 Fn::sigmoid, binary_cross_entropy, difference);
  add_regression(ops, "MAERegressionOutput",
                 "The output layer for least absolute error. It passes `data` on, and gives it "
                 "the gradient 1 where it exceeds `label` and -1 elsewhere.",
                 Fn::identity, absolute_error, direction);

  ops.add<MakeLossParams>("MakeLoss",
                          "Makes a loss of any expression. It passes `data` on, and training "
                          "minimises its sum. To get predictions from the same network, group "
                          "the loss with a `BlockGrad` of them.")
      .inputs({{"data", "The loss of each sample or element."}})
      .param("grad_scale", &MakeLossParams::grad_scale, any_value(), "Multiplies the gradient.")
      .param("valid_thresh", &MakeLossParams::valid_thresh, any_value(),
             "`\"valid\"` counts the elements above this value.")
      .param("normalization", &MakeLossParams::normalization, one_of({"batch", "null", "valid"}),
             "Divides the gradient by the batch size, by nothing, or by the number of valid "
             "elements.")
      .same_shapes()
      .define(make_loss);

  ops.add("make_loss", "Makes a loss of any expression, with no scaling. See `MakeLoss`.")
      .inputs({{"data", "The loss of each sample or element."}})
      .outputs([](const NoParams&) { return std::vector<std::string>{"loss"}; })
      .same_shapes()
      .define([](const NoParams&, Call& call) { return make_loss({}, call); });

  ops.add("BlockGrad", "Passes values forward and no gradient back.")
      .alias("stop_gradient")
      .same_shapes()
      .typing(Typing::kOwn)
      .define([](const NoParams&, Call& call) { return stop_gradient(call[0]); });
}

}  // namespace mx
