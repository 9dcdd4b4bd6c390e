#pragma once

#include <deque>
#include <string>
#include <vector>

#include "runtime/ndarray.h"
#include "runtime/primitives.h"

namespace mx {

/// A pure dataflow graph of primitives, in an order that can run. It reads and writes arrays only
/// through slots.
struct Computation {
  struct Value {
    TensorType type;
    /// One of these three says where it comes from. After resolve_stores(), a value with a producer
    /// may also have a slot, where it is written.
    int producer = -1;
    int slot = -1;
    int view_of = -1;
    /// For a view, the first value in the chain that is not one.
    int root = -1;
  };
  struct Instruction {
    Primitive primitive;
    std::vector<int> inputs;
    std::vector<int> outputs;
    int phase = 0;
    int label = 0;
  };
  struct Slot {
    TensorType type;
    /// Undefined until Program::bind(), unless it was known when the slot was added.
    NDArray array;
    int loaded = -1;
    /// Whether its contents seldom change between runs.
    bool rarely_changes = false;
    /// Whether each run gets a new array for it, which nothing else sees until the run is over.
    bool is_new = false;
  };
  struct Store {
    int slot = 0;
    int value = 0;
    int phase = 0;
  };
  struct Warning {
    int slot = 0;
    std::string message;
    bool is_error = false;
  };

  std::deque<Value> values;
  std::deque<Instruction> instructions;
  std::vector<Slot> slots;
  std::vector<Store> stores;
  std::vector<Warning> warnings;
  /// Who an instruction works for, as in `Layer "fc1" (FullyConnected)`.
  std::vector<std::string> labels{""};
  int random_key_slot = -1;
  int phases = 1;
  /// Set before anything is recorded.
  Precision precision = Precision::kFloat32;

  /// The value whose memory `value` is a view of, or itself.
  int root(int value) const { return values[value].root < 0 ? value : values[value].root; }

  KernelSpec spec_of(const Instruction& instruction) const {
    KernelSpec spec{instruction.primitive, {}, {}};
    for (const int input : instruction.inputs) spec.inputs.push_back(values[input].type);
    for (const int output : instruction.outputs) spec.outputs.push_back(values[output].type);
    return spec;
  }
};

}  // namespace mx
