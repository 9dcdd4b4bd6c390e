#pragma once

// Fills the table of recurrent_routines.h. Include it only inside a target region.

#include "backend/cpu/simd/lanes.h"
#include "backend/cpu/simd/vector_math.h"

namespace mx::cpu::MX_ISA {

/// One vector of units, in any array or gate.
template <class Lanes>
struct Units {
  Lanes lanes;
  int64_t first;
  int64_t hidden;

  MX_INLINE Vec get(const float* from, int64_t gate = 0) const {
    return lanes.get(from + first + gate * hidden);
  }
  MX_INLINE void put(float* to, Vec v, int64_t gate = 0) const {
    lanes.put(to + first + gate * hidden, v);
  }
  MX_INLINE Vec total(const CellStep& s, int64_t gate) const {
    return get(s.gates, gate) + get(s.from_state, gate);
  }
};

MX_INLINE Vec sigmoid_slope(Vec y) { return y * (1.0f - y); }
MX_INLINE Vec tanh_slope(Vec y) { return 1.0f - y * y; }

template <bool kRelu>
struct PlainCell {
  template <class U>
  static MX_INLINE void run(const CellStep& s, U u) {
    const Vec y = kRelu ? relu(u.total(s, 0)) : tanh(u.total(s, 0));
    u.put(s.gates, y);
    u.put(s.y, y);
  }

  template <class U>
  static MX_INLINE void run(const CellStepBack& s, U u) {
    const Vec g = u.get(s.y_gradient) + u.get(s.state_gradient);
    const Vec y = u.get(s.gates);
    u.put(s.to_input, kRelu ? (y > 0.0f ? g : Vec{}) : g * tanh_slope(y));
    u.put(s.state_gradient, Vec{});
  }
};

struct LstmCell {
  template <class U>
  static MX_INLINE void run(const CellStep& s, U u) {
    const Vec input = sigmoid(u.total(s, 0));
    const Vec forget = sigmoid(u.total(s, 1));
    const Vec candidate = tanh(u.total(s, 2));
    const Vec output = sigmoid(u.total(s, 3));
    const Vec cell = forget * u.get(s.previous) + input * candidate;
    u.put(s.gates, input, 0);
    u.put(s.gates, forget, 1);
    u.put(s.gates, candidate, 2);
    u.put(s.gates, output, 3);
    u.put(s.memory, cell);
    u.put(s.y, output * tanh(cell));
  }

  template <class U>
  static MX_INLINE void run(const CellStepBack& s, U u) {
    const Vec input = u.get(s.gates, 0);
    const Vec forget = u.get(s.gates, 1);
    const Vec candidate = u.get(s.gates, 2);
    const Vec output = u.get(s.gates, 3);
    const Vec previous = u.get(s.previous);
    const Vec squashed = tanh(u.get(s.memory));
    const Vec g = u.get(s.y_gradient) + u.get(s.state_gradient);
    const Vec to_cell = u.get(s.cell_gradient) + g * output * tanh_slope(squashed);
    u.put(s.to_input, to_cell * candidate * sigmoid_slope(input), 0);
    u.put(s.to_input, to_cell * previous * sigmoid_slope(forget), 1);
    u.put(s.to_input, to_cell * input * tanh_slope(candidate), 2);
    u.put(s.to_input, g * squashed * sigmoid_slope(output), 3);
    u.put(s.cell_gradient, to_cell * forget);
    u.put(s.state_gradient, Vec{});
  }
};

struct GruCell {
  template <class U>
  static MX_INLINE void run(const CellStep& s, U u) {
    const Vec reset = sigmoid(u.total(s, 0));
    const Vec update = sigmoid(u.total(s, 1));
    const Vec recalled = u.get(s.from_state, 2);
    const Vec candidate = tanh(u.get(s.gates, 2) + reset * recalled);
    u.put(s.y, candidate + update * (u.get(s.previous) - candidate));
    u.put(s.gates, reset, 0);
    u.put(s.gates, update, 1);
    u.put(s.gates, candidate, 2);
    u.put(s.memory, recalled);
  }

  template <class U>
  static MX_INLINE void run(const CellStepBack& s, U u) {
    const Vec reset = u.get(s.gates, 0);
    const Vec update = u.get(s.gates, 1);
    const Vec candidate = u.get(s.gates, 2);
    const Vec g = u.get(s.y_gradient) + u.get(s.state_gradient);
    const Vec to_candidate = g * (1.0f - update) * tanh_slope(candidate);
    const Vec to_reset = to_candidate * u.get(s.memory) * sigmoid_slope(reset);
    const Vec to_update = g * (u.get(s.previous) - candidate) * sigmoid_slope(update);
    u.put(s.to_input, to_reset, 0);
    u.put(s.to_input, to_update, 1);
    u.put(s.to_input, to_candidate, 2);
    u.put(s.to_state, to_reset, 0);
    u.put(s.to_state, to_update, 1);
    u.put(s.to_state, to_candidate * reset, 2);
    u.put(s.state_gradient, g * update);
  }
};

template <class Cell, class Step>
void run_units(const Step& step) {
  // A copy, which the stores cannot alias.
  const Step s = step;
  int64_t first = 0;
  for (; first + kLanes <= s.units; first += kLanes) {
    Cell::run(s, Units<AllLanes>{{}, first, s.hidden});
  }
  if (first < s.units) Cell::run(s, Units<FirstLanes>{{s.units - first}, first, s.hidden});
}

template <class Cell>
constexpr CellRoutines kCellRoutines{run_units<Cell, CellStep>, run_units<Cell, CellStepBack>};

// NOLINTNEXTLINE(misc-definitions-in-headers): one source file includes this for each namespace.
const RecurrentRoutines& recurrent_routines() {
  static constexpr RecurrentRoutines kRoutines{{kCellRoutines<PlainCell<true>>,
                                                kCellRoutines<PlainCell<false>>,
                                                kCellRoutines<LstmCell>, kCellRoutines<GruCell>}};
  return kRoutines;
}

}  // namespace mx::cpu::MX_ISA
