#include <algorithm>
#include <map>
#include <utility>

#include "graph/editing.h"
#include "graph/rewrites.h"
#include "runtime/loop_nest.h"

namespace mx {
namespace {

using Instruction = Computation::Instruction;

constexpr int64_t kBitsInByte = 8;
/// A smaller array takes less time to read than a kernel does to start.
constexpr int64_t kLeastElements = 1 << 15;

bool uses_only_sign(const Map& map, int reg) {
  return std::all_of(map.steps.begin(), map.steps.end(), [&](const Map::Step& step) {
    const int by_value = step.fn == Fn::relu_gradient ? 1 : describe(step.fn).arity;
    return std::count(step.args.begin(), step.args.begin() + by_value, reg) == 0;
  });
}

/// Gives a Map a further output: that at `position` once more, as float32.
void add_widened_output(Instruction& map, size_t position, int value) {
  Map& program = std::get<Map>(map.primitive);
  const size_t result = map.inputs.size() + program.constants.size() + program.steps.size();
  program.steps.push_back({Fn::identity, {program.results[position]}});
  program.results.push_back(static_cast<int>(result));
  map.outputs.push_back(value);
}

class SignKeeper {
 public:
  explicit SignKeeper(Computation& computation)
      : computation_(computation), instructions_(computation.instructions) {}

  void run() {
    for (Instruction& reader : instructions_) {
      std::optional<Parts> parts = elementwise_parts(computation_, reader);
      if (parts && read_signs(parts->map())) {
        reader = merged(computation_, parts->kind, parts->instructions, parts->local);
      }
    }
    remove_emptied(computation_);
  }

 private:
  bool read_signs(Instruction& map) {
    bool has_changed = false;
    for (size_t i = 0; i < map.inputs.size(); ++i) {
      const Shape shape = computation_.values[map.inputs[i]].type.shape;
      const int64_t count = element_count(shape);
      if (count < kLeastElements || count != count_of(computation_, map.outputs[0]) ||
          !uses_only_sign(std::get<Map>(map.primitive), static_cast<int>(i))) {
        continue;
      }
      if (const int signs = signs_of(computation_.root(map.inputs[i])); signs >= 0) {
        map.inputs[i] = add_view(computation_, signs, {shape});
        has_changed = true;
      }
    }
    return has_changed;
  }

  /// Has the Map that makes the value write its signs too. -1 if there is no such Map.
  int signs_of(int value) {
    if (const auto known = signs_.find(value); known != signs_.end()) return known->second;
    const int producer = computation_.values[value].producer;
    if (producer < 0 || !std::holds_alternative<Map>(instructions_[producer].primitive)) return -1;
    Instruction map = instructions_[producer];
    if (!has_only_floats(computation_, map) ||
        map_loops(computation_.spec_of(map)).extents.back() % kBitsInByte != 0) {
      return -1;
    }
    const Shape shape = computation_.values[value].type.shape;
    const int signs =
        add_value(computation_, {{element_count(shape) / kBitsInByte}, DType::kUint8});
    const auto position = std::find(map.outputs.begin(), map.outputs.end(), value);
    add_widened_output(map, position - map.outputs.begin(), add_view(computation_, signs, {shape}));
    if (!is_within_limits(map)) return -1;
    instructions_[producer] = merged(computation_, MergedWork::Kind::kElementwise, {map});
    return signs_[value] = signs;
  }

  Computation& computation_;
  std::deque<Instruction>& instructions_;
  std::map<int, int> signs_;
};

}  // namespace

void keep_signs(Computation& computation) { SignKeeper(computation).run(); }

}  // namespace mx
