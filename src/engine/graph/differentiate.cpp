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
  /// Only the values from the first variable up to `end` are looked at.
  Backward(Builder& builder, const std::vector<int>& variables, int end)
      : builder_(builder), computation_(builder.computation()), begin_(end) {
    for (const int variable : variables) begin_ = std::min(begin_, variable);
    values_.resize(end - begin_);
    for (const int variable : variables) {
      if (variable < end) at(variable).matters = is_real(computation_.values[variable].type.dtype);
    }
    for (int value = begin_; value < end; ++value) {
      if (!is_real(computation_.values[value].type.dtype)) continue;
      for (const int source : sources_of(value)) {
        if (matters(source)) at(value).matters = true;
      }
    }
  }

  bool matters(int value) const { return is_within(value) && values_[value - begin_].matters; }

  void add(int value, Tensor gradient) {
    if (!gradient || !matters(value)) return;
    const TensorType& type = computation_.values[value].type;
    gradient = cast(reshape(gradient, type.shape), gradient_type(type.dtype));
    Tensor& total = at(value).gradient;
    total = total ? total + gradient : gradient;
  }

  void propagate() {
    for (int value = begin_ + static_cast<int>(values_.size()) - 1; value >= begin_; --value) {
      if (!matters(value)) continue;
      const Builder::Notes& notes = builder_.notes({builder_, value});
      if (notes.is_discardable && at(value).gradient) at(value).is_discardable = true;
      builder_.resume_label(notes.label);
      const Tensors gradients = with_label([&] { return computation_.labels[notes.label]; },
                                           [&] { return source_gradients(value); });
      if (gradients.empty()) continue;
      const std::vector<int> sources = sources_of(value);
      for (size_t i = 0; i < gradients.size(); ++i) {
        add(sources[i], gradients[i]);
        if (gradients[i] && matters(sources[i])) pass_on_cautions(value, i, at(sources[i]));
      }
    }
    builder_.resume_label(0);
  }

  /// `shape` is that of the variable, or of a view of it.
  Tensor of(int variable, const Shape& shape) const {
    const Tensor gradient = is_within(variable) ? values_[variable - begin_].gradient : Tensor();
    const DType dtype = gradient_type(computation_.values[variable].type.dtype);
    return gradient ? reshape(gradient, shape) : constant(builder_, 0, shape, dtype);
  }

 private:
  struct Value {
    /// Whether it depends on a variable, by way of real numbers only.
    bool matters = false;
    /// Whether it leads to a value from discardable().
    bool is_discardable = false;
    /// Whether it leads to a function with an infinite slope at zero.
    bool may_be_steep = false;
    Tensor gradient;
  };

  bool is_within(int value) const {
    return value >= begin_ && value - begin_ < static_cast<int>(values_.size());
  }
  Value& at(int value) { return values_[value - begin_]; }

  /// Whether an element of a source can be unused because elements of this value are.
  bool keeps_elements_apart(int value) const {
    const int producer = computation_.values[value].producer;
    if (producer < 0) return true;
    const Primitive& primitive = computation_.instructions[producer].primitive;
    return std::holds_alternative<Map>(primitive) || std::holds_alternative<Rearrange>(primitive) ||
           std::holds_alternative<Reduce>(primitive) || std::holds_alternative<Scan>(primitive) ||
           std::holds_alternative<Gather>(primitive) ||
           std::holds_alternative<ScatterAdd>(primitive);
  }

  /// A transformed function takes the most care. MXNet's graphs give NaN where MXNet does.
  void pass_on_cautions(int value, size_t position, Value& source) {
    if (!keeps_elements_apart(value)) return;
    source.is_discardable = source.is_discardable || at(value).is_discardable;
    source.may_be_steep = source.may_be_steep || at(value).may_be_steep;
    const int producer = computation_.values[value].producer;
    if (producer < 0 || !builder_.ignores_losses()) return;
    const Map* map = std::get_if<Map>(&computation_.instructions[producer].primitive);
    if (map == nullptr) return;
    const Map::Step& step = map->steps[0];
    if (step.fn == Fn::sqrt || step.fn == Fn::cbrt || step.fn == Fn::power)
      source.may_be_steep = true;
    // A divisor that has overflowed, as in 1 / (1 + exp(x)), has no say in the quotient.
    const bool is_divisor = step.fn == Fn::divide && step.args[1] == static_cast<int>(position);
    if (is_divisor) source.is_discardable = true;
  }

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
      const Tensor gradient = at(value).gradient;
      if (!gradient || origin.slot >= 0) return {};
      if (!notes.has_own_gradient) return {gradient};
      return notes.rule ? notes.rule(gradient) : Tensors{};
    }
    // An instruction is handled once, at the last of its outputs to be visited.
    const Computation::Instruction& instruction = computation_.instructions[origin.producer];
    if (value != instruction.outputs[0]) return {};
    Tensors arrived;
    for (const int output : instruction.outputs) {
      arrived.push_back(is_within(output) ? at(output).gradient : Tensor());
    }
    if (std::none_of(arrived.begin(), arrived.end(), [](Tensor g) { return bool(g); })) return {};
    KnownZeros zeros{at(value).is_discardable, {}};
    for (const int input : instruction.inputs) {
      if (at(value).may_be_steep) zeros.of_inputs.push_back(!matters(input));
    }
    return input_gradients(builder_, instruction, arrived, zeros);
  }

  Builder& builder_;
  const Computation& computation_;
  int begin_;
  std::vector<Value> values_;
};

}  // namespace

Tensors differentiate(Builder& builder, const std::vector<std::pair<Tensor, Tensor>>& heads,
                      const Tensors& variables) {
  const Computation& computation = builder.computation();
  std::vector<int> roots;
  for (const Tensor& variable : variables) roots.push_back(computation.root(variable.id()));
  Backward backward(builder, roots, static_cast<int>(computation.values.size()));
  for (const auto& [value, gradient] : heads) backward.add(value.id(), gradient);
  for (const Builder::Loss& loss : builder.losses()) {
    if (!backward.matters(loss.input.id())) continue;
    builder.resume_label(loss.label);
    backward.add(loss.input.id(), loss.gradient());
  }
  backward.propagate();
  Tensors gradients;
  for (size_t i = 0; i < roots.size(); ++i) {
    gradients.push_back(backward.of(roots[i], variables[i].shape()));
  }
  return gradients;
}

Tensor as_variable(Tensor x) {
  return with_gradient(x, {x}, [](Tensor g) { return Tensors{g}; });
}

Tensors gradients_at(const std::vector<std::pair<Tensor, Tensor>>& heads,
                     const Tensors& variables) {
  int last = 0;
  for (const auto& head : heads) last = std::max(last, head.first.id());
  std::vector<int> ids;
  for (const Tensor& variable : variables) ids.push_back(variable.id());
  Backward backward(heads.at(0).first.builder(), ids, last + 1);
  for (const auto& [value, gradient] : heads) backward.add(value.id(), gradient);
  backward.propagate();
  Tensors gradients;
  for (const Tensor& variable : variables) {
    gradients.push_back(backward.of(variable.id(), variable.shape()));
  }
  return gradients;
}

}  // namespace mx
