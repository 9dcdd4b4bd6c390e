#include "mxnet/optimizer.h"

#include "internals.h"
#include "training/updater.h"

namespace mxnet::cpp {
namespace {

/// Where a rule's defaults in the R package are not those of OptimizerParams.
mx::Attributes defaults_of(const std::string& rule) {
  if (rule == "rmsprop") return {{"learning_rate", "0.002"}, {"epsilon", "1e-4"}};
  if (rule == "adam" || rule == "adamw") return {{"learning_rate", "0.001"}};
  if (rule == "adagrad") return {{"learning_rate", "0.05"}};
  if (rule == "adadelta") return {{"epsilon", "1e-5"}};
  return {};
}

}  // namespace

struct Optimizer::State {
  mx::Attributes attributes;
  mx::OptimizerParams params;
  std::map<int, mx::Updater> updaters;
  /// Of the weights, for freeing their updaters.
  std::vector<mx::Context> contexts;
};

Optimizer::Optimizer(const std::string& rule) : state_(std::make_unique<State>()) {
  state_->attributes = defaults_of(rule);
  state_->attributes["rule"] = rule;
  state_->params = mx::OptimizerParams::parse(state_->attributes);
}

Optimizer::~Optimizer() {
  GpuTurn turn;
  for (const mx::Context context : state_->contexts) turn.include(context);
  state_.reset();
}

void Optimizer::apply(const Settings& settings) {
  mx::Attributes attributes = state_->attributes;
  for (const auto& [given, value] : settings.values()) {
    const std::string name = given == "lr" ? "learning_rate" : given;
    if (mx::OptimizerParams::table().find(name) == nullptr) {
      mx::fail(mx::ErrorKind::kArgument, "An optimizer has no parameter \"", name, "\".");
    }
    if (name == "clip_global_norm") {
      mx::fail(mx::ErrorKind::kArgument,
               "\"clip_global_norm\" needs all gradients at once, but Update() takes one.");
    }
    if (name != "learning_rate" && !state_->updaters.empty()) {
      mx::fail(mx::ErrorKind::kArgument, "\"", name, "\" cannot change after the first update.");
    }
    attributes[name] = value;
  }
  state_->params = mx::OptimizerParams::parse(attributes);
  state_->attributes = std::move(attributes);
}

void Optimizer::Update(int index, const NDArray& weight, const NDArray& gradient) {
  const mx::NDArray& target = unwrap(weight);
  const GpuTurn turn(target.context());
  const auto [entry, is_new] = state_->updaters.try_emplace(index, state_->params);
  if (is_new) state_->contexts.push_back(target.context());
  target.copy_from(
      entry->second.update({target}, {unwrap(gradient)}, state_->params.learning_rate).front());
}

}  // namespace mxnet::cpp
