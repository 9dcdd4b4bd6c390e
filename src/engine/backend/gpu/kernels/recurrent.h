#pragma once

// One step of a recurrent layer, with a thread for each unit of each sequence. `previous` is an
// LSTM's cell, or any other layer's state, before the step. RecurrentLayout says what `gates` and
// `memory` keep.

namespace mx::gpu::kernels {

/// Cells are numbered as in Recurrent::Cell.
inline constexpr char kCellFunctions[] = R"(
#define RELU 0
#define LSTM 2
#define GRU 3
#define GATE(g) ((sequence * p.gates + (g)) * p.hidden.value + unit)
FUNCTION float logistic(float x) { return 1.0f / (1.0f + exp(-x)); }
FUNCTION float logistic_slope(float y) { return y * (1.0f - y); }
FUNCTION float tanh_slope(float y) { return 1.0f - y * y; }
)";

/// On entry `gates` has the input's share. Neither share has its bias yet.
inline constexpr char kCellStep[] = R"(
#define FROM_INPUT(g) (gates[GATE(g)] + biases[(g) * p.hidden.value + unit])
#define FROM_STATE(g) (from_state[GATE(g)] + biases[(p.gates + (g)) * p.hidden.value + unit])
#define TOTAL(g) (FROM_INPUT(g) + FROM_STATE(g))
  const Index i = POSITION;
  if (i >= p.count) return;
  Index sequence = i;
  const Index unit = peel(&sequence, p.hidden);
  if (p.cell == LSTM) {
    const float input = logistic(TOTAL(0));
    const float forget = logistic(TOTAL(1));
    const float candidate = tanh(TOTAL(2));
    const float output = logistic(TOTAL(3));
    const float cell = forget * previous[i] + input * candidate;
    gates[GATE(0)] = input;
    gates[GATE(1)] = forget;
    gates[GATE(2)] = candidate;
    gates[GATE(3)] = output;
    memory[i] = cell;
    y[i] = output * tanh(cell);
  } else if (p.cell == GRU) {
    const float reset = logistic(TOTAL(0));
    const float update = logistic(TOTAL(1));
    const float recalled = FROM_STATE(2);
    const float candidate = tanh(FROM_INPUT(2) + reset * recalled);
    gates[GATE(0)] = reset;
    gates[GATE(1)] = update;
    gates[GATE(2)] = candidate;
    memory[i] = recalled;
    y[i] = candidate + update * (previous[i] - candidate);
  } else {
    const float total = TOTAL(0);
    y[i] = gates[i] = p.cell != RELU ? tanh(total) : total < 0.0f ? 0.0f : total;
  }
)";

/// `state_gradient` becomes what the previous state gets directly, and not through the gates. Only
/// for a GRU do the gradients of the gates' two shares differ, so only it writes `to_state`.
inline constexpr char kCellStepBack[] = R"(
  const Index i = POSITION;
  if (i >= p.count) return;
  Index sequence = i;
  const Index unit = peel(&sequence, p.hidden);
  const float g = y_gradient[i] + state_gradient[i];
  float direct = 0.0f;
  if (p.cell == LSTM) {
    const float input = gates[GATE(0)];
    const float forget = gates[GATE(1)];
    const float candidate = gates[GATE(2)];
    const float output = gates[GATE(3)];
    const float squashed = tanh(memory[i]);
    const float to_cell = cell_gradient[i] + g * output * tanh_slope(squashed);
    to_input[GATE(0)] = to_cell * candidate * logistic_slope(input);
    to_input[GATE(1)] = to_cell * previous[i] * logistic_slope(forget);
    to_input[GATE(2)] = to_cell * input * tanh_slope(candidate);
    to_input[GATE(3)] = g * squashed * logistic_slope(output);
    cell_gradient[i] = to_cell * forget;
  } else if (p.cell == GRU) {
    const float reset = gates[GATE(0)];
    const float update = gates[GATE(1)];
    const float candidate = gates[GATE(2)];
    const float to_candidate = g * (1.0f - update) * tanh_slope(candidate);
    to_state[GATE(0)] = to_input[GATE(0)] = to_candidate * memory[i] * logistic_slope(reset);
    to_state[GATE(1)] = to_input[GATE(1)] = g * (previous[i] - candidate) * logistic_slope(update);
    to_input[GATE(2)] = to_candidate;
    to_state[GATE(2)] = to_candidate * reset;
    direct = g * update;
  } else {
    to_input[i] = p.cell != RELU ? g * tanh_slope(gates[i]) : gates[i] > 0.0f ? g : 0.0f;
  }
  state_gradient[i] = direct;
)";

}  // namespace mx::gpu::kernels
