#include "ops/layers/recurrent_layer.h"

#include <utility>

#include "ops/common.h"
#include "ops/layers/sequences.h"

namespace mx {
namespace {

using Cell = Recurrent::Cell;

Tensor sigmoid(Tensor x) { return apply(Fn::sigmoid, x); }

struct Weights {
  Weights(const RecurrentLayer& layer, Tensor parameters) {
    const Recurrent& sizes = layer.sizes;
    const int64_t rows = sizes.gates() * sizes.hidden;
    Shape lengths = {rows * sizes.inputs, rows * layer.state_length(), rows, rows};
    if (layer.projection > 0) lengths.insert(lengths.begin() + 2, layer.projection * sizes.hidden);
    const Tensors parts = split(parameters, 0, lengths);
    input = reshape(parts[0], {rows, sizes.inputs});
    state = reshape(parts[1], {rows, layer.state_length()});
    if (layer.projection > 0) projection = reshape(parts[2], {layer.projection, sizes.hidden});
    input_bias = parts[parts.size() - 2];
    state_bias = parts.back();
  }

  Tensor input;
  Tensor state;
  Tensor projection;
  Tensor input_bias;
  Tensor state_bias;
};

Tensor clip_cell(const RecurrentLayer::Clipping& limits, Tensor cell) {
  if (limits.catches_nan) cell = where(apply(Fn::is_nan, cell), limits.min, cell);
  return apply(Fn::clip, cell, limits.min, limits.max);
}

/// The states after one step, given the input's share of the gates.
Tensors next_states(const RecurrentLayer& layer, const Weights& weights, Tensor from_input,
                    const Tensors& states) {
  const Cell cell = layer.sizes.cell;
  const Tensor from_state = matmul(states[0], weights.state, false, true) + weights.state_bias;
  const Shape gate_lengths(layer.sizes.gates(), layer.sizes.hidden);
  if (cell == Cell::kGru) {
    const Tensors x = split(from_input, 1, gate_lengths);
    const Tensors h = split(from_state, 1, gate_lengths);
    const Tensor candidate = apply(Fn::tanh, x[2] + sigmoid(x[0] + h[0]) * h[2]);
    return {candidate + sigmoid(x[1] + h[1]) * (states[0] - candidate)};
  }
  const Tensor total = from_input + from_state;
  if (cell != Cell::kLstm) return {apply(cell == Cell::kRelu ? Fn::relu : Fn::tanh, total)};

  const Tensors gates = split(total, 1, gate_lengths);
  Tensor memory = sigmoid(gates[1]) * states[1] + sigmoid(gates[0]) * apply(Fn::tanh, gates[2]);
  if (layer.clipping) memory = clip_cell(*layer.clipping, memory);
  const Tensor output = sigmoid(gates[3]) * apply(Fn::tanh, memory);
  return {weights.projection ? matmul(output, weights.projection, false, true) : output, memory};
}

/// Past its end, a sequence keeps its states and gives zeros.
Tensors unroll(const RecurrentLayer& layer, const Tensors& inputs, Tensor lengths) {
  const Recurrent& sizes = layer.sizes;
  const Weights weights(layer, inputs[1]);
  const Tensor inside = lengths ? within_lengths(inputs[0], lengths) : Tensor();
  const Tensors is_running = lengths ? split_steps(inside) : Tensors();
  // NaN in the padding would otherwise reach the weights' gradient.
  const Tensor x = lengths ? where(inside, inputs[0], 0.0) : inputs[0];
  const Tensor rows = reshape(x, {sizes.steps * sizes.batch, sizes.inputs});
  const Tensors from_inputs = split(matmul(rows, weights.input, false, true) + weights.input_bias,
                                    0, Shape(sizes.steps, sizes.batch));

  Tensors states(inputs.begin() + 2, inputs.end());
  Tensors outputs(sizes.steps);
  for (int64_t done = 0; done < sizes.steps; ++done) {
    const int64_t t = layer.runs_backward ? sizes.steps - 1 - done : done;
    const Tensors next = next_states(layer, weights, from_inputs[t], states);
    for (size_t i = 0; i < states.size(); ++i) {
      states[i] = lengths ? where(is_running[t], next[i], states[i]) : next[i];
    }
    outputs[t] = states[0];
  }
  const Tensor y = reshape(concat(outputs, 0), {sizes.steps, sizes.batch, layer.state_length()});
  states.insert(states.begin(), lengths ? where(inside, y, 0.0) : y);
  return states;
}

/// Always as for training: what the reserve needs is settled once the device and the gradients are
/// known, by size_reserves().
Tensors run_as_one_kernel(const RecurrentLayer& layer, Tensors inputs) {
  Recurrent kernel = layer.sizes;
  kernel.pass = Recurrent::Pass::kTraining;
  std::vector<TensorType> types = {{{kernel.steps, kernel.batch, kernel.hidden}}};
  for (size_t i = 2; i < inputs.size(); ++i) types.push_back(inputs[i].type());
  types.push_back({{1}});

  if (layer.runs_backward) inputs[0] = reverse_steps(inputs[0]);
  Tensors results = inputs[0].builder().emit(kernel, inputs, std::move(types));
  results.pop_back();
  if (layer.runs_backward) results[0] = reverse_steps(results[0]);
  return results;
}

/// The kernel reads every step, so each sequence is turned to start with its real ones.
Tensors run_kernel_within_lengths(RecurrentLayer layer, Tensors inputs, Tensor lengths) {
  const bool is_reversed = std::exchange(layer.runs_backward, false);
  const Tensor inside = within_lengths(inputs[0], lengths);
  const auto turned = [&](Tensor x) {
    return where(inside, is_reversed ? reverse_within_lengths(x, lengths) : x, 0.0);
  };
  inputs[0] = turned(inputs[0]);
  Tensors results = run_as_one_kernel(layer, inputs);
  results[0] = turned(results[0]);
  return results;
}

/// The kernel is float32. Without a bound on its states, a layer could overflow while it reads the
/// padding.
bool has_kernel(const RecurrentLayer& layer, Tensor x, bool has_lengths) {
  return x.builder().rewrites().recurrent && x.dtype() == DType::kFloat32 &&
         layer.projection == 0 && !layer.clipping &&
         !(has_lengths && layer.sizes.cell == Cell::kRelu);
}

}  // namespace

int64_t RecurrentLayer::weight_count() const {
  return element_count({sizes.gates(), sizes.hidden, sizes.inputs + state_length()}) +
         element_count({projection, sizes.hidden});
}

bool is_unrolled(const RecurrentLayer& layer, Tensor x, bool has_lengths) {
  return !has_kernel(layer, x, has_lengths) || (has_lengths && layer.gives_last_states);
}

Tensors run_layer(const RecurrentLayer& layer, const Tensors& inputs, Tensor lengths) {
  if (!has_kernel(layer, inputs[0], static_cast<bool>(lengths))) {
    return unroll(layer, inputs, lengths);
  }
  if (!lengths) return run_as_one_kernel(layer, inputs);
  Tensors results = run_kernel_within_lengths(layer, inputs, lengths);
  if (!layer.gives_last_states) return results;
  // The kernel's last states come after the padding. These steps are dropped if nothing reads them.
  Tensors stepwise = unroll(layer, inputs, lengths);
  stepwise[0] = results[0];
  return stepwise;
}

}  // namespace mx
