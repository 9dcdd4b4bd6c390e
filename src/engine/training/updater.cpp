#include "training/updater.h"

#include "base/error.h"

namespace mx {

std::vector<NDArray> Updater::update(const std::vector<NDArray>& weights,
                                     const std::vector<NDArray>& gradients, double learning_rate) {
  check_counts(weights.size(), gradients.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!gradients[i]) continue;
    if (!weights[i]) fail(ErrorKind::kArgument, "Gradient ", i + 1, " has no weight.");
    admit(i, weights[i].type(), gradients[i].type(), weights[i].context());
    admit(i, weights[i].type(), gradients[i].type(), gradients[i].context());
  }

  std::vector<NDArray> results(weights.size());
  if (!optimizer_) return results;
  if (!is_compiled_for(gradients)) compile(gradients);
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!gradients[i]) continue;
    results[i] = NDArray::empty(weights[i].shape(), context_, weights[i].dtype());
    program_->bind(entries_[i].weight, weights[i]);
    program_->bind(entries_[i].gradient, gradients[i]);
    program_->bind(entries_[i].result, results[i]);
  }
  set_learning_rate(learning_rate);
  program_->run();
  return results;
}

void Updater::check_counts(size_t weights, size_t gradients) {
  if (weights != gradients) {
    fail(ErrorKind::kArgument, "There are ", weights, " weights but ", gradients, " gradients.");
  }
  if (entries_.empty()) entries_.resize(weights);
  if (weights != entries_.size()) {
    fail(ErrorKind::kArgument, "This updater has ", entries_.size(), " weights, but was given ",
         weights, ".");
  }
}

void Updater::admit(size_t position, const TensorType& weight, const TensorType& gradient,
                    Context context) {
  const size_t number = position + 1;
  const bool is_working = weight.dtype == DType::kFloat32 || weight.dtype == DType::kFloat64;
  if (!is_working || gradient.dtype != weight.dtype) {
    fail(ErrorKind::kArgument, "Weight ", number,
         " and its gradient must be float32, or both be float64.");
  }
  if (gradient.shape != weight.shape) {
    fail(ErrorKind::kShape, "Weight ", number, " has dim ", weight.shape,
         ", but its gradient has dim ", gradient.shape, ".");
  }
  std::optional<TensorType>& type = entries_[position].type;
  if (!type) type = weight;
  if (type->shape != weight.shape) {
    fail(ErrorKind::kShape, "Weight ", number, " has dim ", weight.shape, ", but had dim ",
         type->shape, " in an earlier update.");
  }
  if (type->dtype != weight.dtype) {
    fail(ErrorKind::kArgument, "Weight ", number, " is ", name_of(weight.dtype), ", but was ",
         name_of(type->dtype), " in an earlier update.");
  }
  if (!optimizer_) {
    context_ = context;
    optimizer_.emplace(params_, context_);
  }
  if (&device_for(context) != &device_for(context_)) {
    fail(ErrorKind::kArgument, "Weight ", number, " and its gradient must be on ", context_.name(),
         ", where this updater keeps its state.");
  }
}

Tensors Updater::record(const std::vector<size_t>& positions, const Tensors& operands) {
  if (!optimizer_) return {};
  Tensors weights(entries_.size());
  Tensors gradients(entries_.size());
  for (size_t i = 0; i < positions.size(); ++i) {
    weights[positions[i]] = operands[2 * i];
    gradients[positions[i]] = operands[2 * i + 1];
  }
  const Tensors results = optimizer_->step(weights, gradients);
  Tensors updated;
  for (const size_t position : positions) updated.push_back(results[position]);
  return updated;
}

void Updater::set_learning_rate(double rate) {
  if (optimizer_) optimizer_->set_learning_rate(rate);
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
  std::vector<size_t> positions;
  Tensors operands;
  for (size_t i = 0; i < gradients.size(); ++i) {
    Entry& entry = entries_[i];
    entry.result = -1;
    if (!gradients[i]) continue;
    entry.weight = builder.add_slot(gradients[i].type());
    entry.gradient = builder.add_slot(gradients[i].type());
    entry.result = builder.add_slot(gradients[i].type());
    positions.push_back(i);
    operands.insert(operands.end(), {builder.load(entry.weight), builder.load(entry.gradient)});
  }
  const Tensors results = record(positions, operands);
  for (size_t i = 0; i < results.size(); ++i)
    builder.store(entries_[positions[i]].result, results[i]);
  program_ = std::make_unique<Program>(builder, context_);
}

}  // namespace mx
