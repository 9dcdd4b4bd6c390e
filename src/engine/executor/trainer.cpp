#include "executor/trainer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "graph/differentiate.h"

namespace mx {
namespace {

bool is_finite(const NDArray& array) {
  const std::vector<float> values = array.to_vector();
  return std::all_of(values.begin(), values.end(), [](float x) { return std::isfinite(x); });
}

}  // namespace

Trainer::Trainer(Network bound, const std::vector<size_t>& trained,
                 const std::optional<OptimizerParams>& optimizer)
    : Pass(std::move(bound)) {
  Builder builder;
  record_forward(builder, true);
  if (builder.losses().empty()) {
    fail(ErrorKind::kArgument,
         "The network has no loss to train on. End it with a layer such as SoftmaxOutput, "
         "LinearRegressionOutput or MakeLoss.");
  }

  Tensors weights;
  for (const size_t position : trained) {
    weights_.push_back(network().arguments.at(position));
    weights.push_back(builder.load(weights_.back()));
  }
  const Tensors gradients = differentiate(builder, {}, weights);

  builder.begin_label("The optimizer");
  if (optimizer) {
    optimizer_.emplace(*optimizer, network().context);
    for (size_t i = 0; i < weights.size(); ++i) {
      builder.store(weights_[i], optimizer_->update(i, weights[i], gradients[i]));
    }
    optimizer_->count_step(builder);
  } else {
    for (const Tensor& gradient : gradients) {
      gradients_.push_back(NDArray::zeros(gradient.shape(), network().context));
      builder.store(gradients_.back(), gradient);
    }
  }
  compile(builder);
}

void Trainer::set_learning_rate(double rate) {
  if (optimizer_) optimizer_->set_learning_rate(rate);
}

bool Trainer::has_diverged() const {
  if (!weights_.empty() && !is_finite(weights_.back())) return true;
  return !std::all_of(outputs().begin(), outputs().end(), is_finite);
}

}  // namespace mx
