#include "graph/differentiate.h"

#include <algorithm>

#include "base/error.h"
#include "graph/primitive_gradients.h"
#include "ir/tensor.h"

namespace mx {
namespace {

/// Reverse accumulation. Values are numbered in the order of their making, so counting down visits
/// each after all its users.
class Backward {
 public:
  Backward(Builder& builder, const Tensors& variables)
      : builder_(builder),
        computation_(builder.computation()),
        matters_(computation_.values.size()),
        gradients_(computation_.values.size()) {
    for (const Tensor& variable : variables) {
      matters_[computation_.root(variable.id())] = is_real(variable.dtype());
    }
    for (int value = 0; value < static_cast<int>(matters_.size()); ++value) {
      if (!is_real(computation_.values[value].type.dtype)) continue;
      for (const int source : sources_of(value)) {
        if (matters_[source]) matters_[value] = true;
      }
    }
  }

  bool matters(Tensor value) const { return matters_[value.id()]; }

  void add(int value, Tensor gradient) {
    if (!gradient || !matters_[value]) return;
    const TensorType& type = computation_.values[value].type;
    gradient = cast(reshape(gradient, type.shape), gradient_type(type.dtype));
    gradients_[value] = gradients_[value] ? gradients_[value] + gradient : gradient;
  }

  void propagate() {
    for (int value = static_cast<int>(gradients_.size()) - 1; value >= 0; --value) {
      if (!matters_[value]) continue;
      const int label = builder_.notes({builder_, value}).label;
      builder_.resume_label(label);
      const Tensors gradients = with_label([&] { return computation_.labels[label]; },
                                           [&] { return source_gradients(value); });
      if (gradients.empty()) continue;
      const std::vector<int> sources = sources_of(value);
      for (size_t i = 0; i < gradients.size(); ++i) add(sources[i], gradients[i]);
    }
    builder_.resume_label(0);
  }

  Tensor of(Tensor variable) const {
    const Tensor gradient = gradients_[computation_.root(variable.id())];
    return gradient ? reshape(gradient, variable.shape())
                    : constant(builder_, 0, variable.shape(), gradient_type(variable.dtype()));
  }

 private:
  std::vector<int> sources_of(int value) const {
    const Builder::Notes& notes = builder_.notes({builder_, value});
    const Computation::Value& origin = computation_.values[value];
    std::vector<int> sources;
    if (notes.has_own_gradient) {
      for (const Tensor& source : notes.sources) sources.push_back(source.id());
    } else if (origin.view_of >= 0) {
      sources = {origin.view_of};
    } else if (origin.producer >= 0) {
      sources = computation_.instructions[origin.producer].inputs;
    }
    return sources;
  }

  Tensors source_gradients(int value) {
    const Computation::Value& origin = computation_.values[value];
    if (origin.producer < 0) {
      const Builder::Notes& notes = builder_.notes({builder_, value});
      if (!gradients_[value] || origin.slot >= 0) return {};
      if (!notes.has_own_gradient) return {gradients_[value]};
      return notes.rule ? notes.rule(gradients_[value]) : Tensors{};
    }
    // An instruction is handled once, at the last of its outputs to be visited.
    const Computation::Instruction& instruction = computation_.instructions[origin.producer];
    if (value != instruction.outputs[0]) return {};
    Tensors arrived;
    for (const int output : instruction.outputs) arrived.push_back(gradients_[output]);
    if (std::none_of(arrived.begin(), arrived.end(), [](Tensor g) { return bool(g); })) return {};
    return input_gradients(builder_, instruction, arrived);
  }

  Builder& builder_;
  const Computation& computation_;
  /// Whether a value depends on a variable, by way of real numbers only.
  std::vector<bool> matters_;
  Tensors gradients_;
};

}  // namespace

Tensors differentiate(Builder& builder, const std::vector<std::pair<Tensor, Tensor>>& heads,
                      const Tensors& variables) {
  Backward backward(builder, variables);
  for (const auto& [value, gradient] : heads) backward.add(value.id(), gradient);
  for (const Builder::Loss& loss : builder.losses()) {
    if (!backward.matters(loss.input)) continue;
    builder.resume_label(loss.label);
    backward.add(loss.input.id(), loss.gradient());
  }
  backward.propagate();
  Tensors gradients;
  for (const Tensor& variable : variables) gradients.push_back(backward.of(variable));
  return gradients;
}

}  // namespace mx
