#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/primitives.h"

namespace mx {

/// Where things are in the operands of a Recurrent. Sizes and offsets count floats.
struct RecurrentLayout : Recurrent {
  explicit RecurrentLayout(const Recurrent& layer) : Recurrent(layer) {}

  bool is_lstm() const { return cell == Cell::kLstm; }

  /// The gates of one sequence at one step.
  int64_t width() const { return gates() * hidden; }
  int64_t rows() const { return steps * batch; }
  int64_t state_size() const { return batch * hidden; }

  int64_t state_weights_at() const { return width() * inputs; }
  int64_t input_bias_at() const { return width() * (inputs + hidden); }
  int64_t state_bias_at() const { return input_bias_at() + width(); }
  int64_t parameter_count() const { return state_bias_at() + width(); }

  // Positions among the operands. A cell, and its gradient, come just after the state's. The
  // outputs of kGradient are in the order of the first inputs.
  static constexpr size_t kX = 0;
  static constexpr size_t kParameters = 1;
  static constexpr size_t kState = 2;
  static constexpr size_t kYOutput = 0;
  static constexpr size_t kStateOutput = 1;
  size_t states() const { return is_lstm() ? 2 : 1; }
  size_t reserve_output() const { return kStateOutput + states(); }
  size_t y_input() const { return kState + states(); }
  size_t reserve_input() const { return y_input() + 1; }
  size_t y_gradient_input() const { return y_input() + 2; }
  size_t state_gradient_input() const { return y_input() + 3; }

  // The reserve of the engine's own kernels. First come the activated gates, [rows, width]. Then
  // comes the memory, [rows, hidden]: an LSTM's cells, or the state's share of a GRU's new gate.
  int64_t memory_at() const { return element_count({rows(), width()}); }
  int64_t reserve_floats() const { return memory_at() + (gates() > 1 ? rows() * hidden : 0); }
};

}  // namespace mx
