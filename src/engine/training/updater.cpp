#include "training/updater.h"

#include "base/error.h"

namespace mx {

std::vector<NDArray> Updater::update(const std::vector<NDArray>& weights,
                                     const std::vector<NDArray>& gradients, double learning_rate) {
  if (weights.size() != gradients.size()) {
    fail(ErrorKind::kArgument, "There are ", weights.size(), " weights but ", gradients.size(),
         " gradients.");
  }
  if (entries_.empty()) entries_.resize(weights.size());
  if (weights.size() != entries_.size()) {
    fail(ErrorKind::kArgument, "This updater has ", entries_.size(), " weights, but was given ",
         weights.size(), ".");
  }
  for (size_t i = 0; i < weights.size(); ++i) {
    if (gradients[i]) admit(i, weights[i], gradients[i]);
  }

  std::vector<NDArray> results(weights.size());
  if (!optimizer_) return results;
  if (!is_compiled_for(gradients)) compile(gradients);
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!gradients[i]) continue;
    results[i] = NDArray::empty(weights[i].shape(), context_);
    program_->bind(entries_[i].weight, weights[i]);
    program_->bind(entries_[i].gradient, gradients[i]);
    program_->bind(entries_[i].result, results[i]);
  }
  optimizer_->set_learning_rate(learning_rate);
  program_->run();
  return results;
}

void Updater::admit(size_t position, const NDArray& weight, const NDArray& gradient) {
  const size_t number = position + 1;
  if (!weight) fail(ErrorKind::kArgument, "Gradient ", number, " has no weight.");
  if (weight.dtype() != DType::kFloat32 || gradient.dtype() != DType::kFloat32) {
    fail(ErrorKind::kArgument, "Weight ", number, " and its gradient must be float32.");
  }
  if (gradient.shape() != weight.shape()) {
    fail(ErrorKind::kShape, "Weight ", number, " has dim ", weight.shape(),
         ", but its gradient has dim ", gradient.shape(), ".");
  }
  std::optional<Shape>& shape = entries_[position].shape;
  if (!shape) shape = weight.shape();
  if (*shape != weight.shape()) {
    fail(ErrorKind::kShape, "Weight ", number, " has dim ", weight.shape(), ", but had dim ",
         *shape, " in an earlier update.");
  }
  if (!optimizer_) {
    context_ = weight.context();
    optimizer_.emplace(params_, context_);
  }
  const Device* device = &device_for(context_);
  if (&weight.device() != device || &gradient.device() != device) {
    fail(ErrorKind::kArgument, "Weight ", number, " and its gradient must be on ", context_.name(),
         ", where this updater keeps its state.");
  }
}

bool Updater::is_compiled_for(const std::vector<NDArray>& gradients) const {
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (static_cast<bool>(gradients[i]) != (entries_[i].result >= 0)) return false;
  }
  return program_ != nullptr;
}

void Updater::compile(const std::vector<NDArray>& gradients) {
  program_.reset();
  Builder builder;
  Tensors weights(gradients.size());
  Tensors loaded_gradients(gradients.size());
  for (size_t i = 0; i < gradients.size(); ++i) {
    Entry& entry = entries_[i];
    entry.result = -1;
    if (!gradients[i]) continue;
    entry.weight = builder.add_slot(gradients[i].type());
    entry.gradient = builder.add_slot(gradients[i].type());
    entry.result = builder.add_slot(gradients[i].type());
    weights[i] = builder.load(entry.weight);
    loaded_gradients[i] = builder.load(entry.gradient);
  }
  const Tensors results = optimizer_->step(weights, loaded_gradients);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i]) builder.store(entries_[i].result, results[i]);
  }
  program_ = std::make_unique<Program>(builder, context_);
}

}  // namespace mx
