#pragma once

#include <cstdint>

#include "backend/cpu/simd/dispatch.h"

namespace mx::cpu {

// The elementwise part of a recurrent layer, for some units of one sequence at one step. Pointers
// are to the first of these units, in the first gate if there are several. RecurrentLayout says
// what `gates` and `memory` keep.

struct CellStep {
  int64_t units = 0;
  /// From one gate to the next.
  int64_t hidden = 0;
  /// The state's share of the gates, with its bias.
  const float* from_state = nullptr;
  /// An LSTM's cell, or any other layer's state, before the step.
  const float* previous = nullptr;
  /// On entry, the input's share.
  float* gates = nullptr;
  float* memory = nullptr;
  float* y = nullptr;
};

struct CellStepBack {
  int64_t units = 0;
  int64_t hidden = 0;
  const float* previous = nullptr;
  const float* gates = nullptr;
  const float* memory = nullptr;
  const float* y_gradient = nullptr;
  /// On entry, what later steps give the state. It becomes what the previous state gets directly,
  /// and not through the gates.
  float* state_gradient = nullptr;
  /// For an LSTM. It becomes that of the previous cell.
  float* cell_gradient = nullptr;
  /// The gradients of the two shares of the gates. Only a GRU's differ, so only it writes both.
  float* to_input = nullptr;
  float* to_state = nullptr;
};

struct CellRoutines {
  void (*step)(const CellStep& step);
  void (*step_back)(const CellStepBack& step);
};

struct RecurrentRoutines {
  /// In the order of Recurrent::Cell.
  CellRoutines cells[4];
};

MX_DISPATCH(RecurrentRoutines, recurrent_routines)

}  // namespace mx::cpu
