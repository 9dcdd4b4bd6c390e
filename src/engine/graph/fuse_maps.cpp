#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "base/host.h"
#include "graph/rewrites.h"

namespace mx {
namespace {

using Instruction = Computation::Instruction;

int index_of(const std::vector<int>& values, int value) {
  const auto found = std::find(values.begin(), values.end(), value);
  return found == values.end() ? -1 : static_cast<int>(found - values.begin());
}

}  // namespace

Instruction merge_maps(const Instruction& first, const Instruction& second,
                       const std::vector<int>& kept) {
  Instruction merged{Map{}, {}, {}, second.phase, second.label};
  Map& map = std::get<Map>(merged.primitive);
  size_t constant_count = 0;
  for (const Instruction* part : {&first, &second}) {
    constant_count += std::get<Map>(part->primitive).constants.size();
    for (const int input : part->inputs) {
      if (index_of(first.outputs, input) < 0 && index_of(merged.inputs, input) < 0) {
        merged.inputs.push_back(input);
      }
    }
  }
  std::vector<int> first_results;
  for (const Instruction* part : {&first, &second}) {
    const Map& source = std::get<Map>(part->primitive);
    std::vector<int> renamed;
    for (const int input : part->inputs) {
      const int result = index_of(first.outputs, input);
      renamed.push_back(result >= 0 ? first_results[result] : index_of(merged.inputs, input));
    }
    for (const double constant : source.constants) {
      renamed.push_back(static_cast<int>(merged.inputs.size() + map.constants.size()));
      map.constants.push_back(constant);
    }
    for (Map::Step step : source.steps) {
      for (int i = 0; i < describe(step.fn).arity; ++i) step.args[i] = renamed[step.args[i]];
      renamed.push_back(static_cast<int>(merged.inputs.size() + constant_count + map.steps.size()));
      map.steps.push_back(step);
    }
    for (size_t i = 0; i < part->outputs.size(); ++i) {
      const int result = renamed[source.results[i]];
      if (part == &first) first_results.push_back(result);
      if (part == &first && index_of(kept, part->outputs[i]) < 0) continue;
      merged.outputs.push_back(part->outputs[i]);
      map.results.push_back(result);
    }
  }
  return merged;
}

bool is_within_limits(const Instruction& instruction) {
  const Map& map = std::get<Map>(instruction.primitive);
  return instruction.inputs.size() <= Map::kMaxInputs &&
         instruction.outputs.size() <= Map::kMaxOutputs &&
         map.constants.size() <= Map::kMaxConstants && map.steps.size() <= Map::kMaxSteps;
}

namespace {

/// Pulls each Map's producers down into it. Delaying a producer is safe when nothing between the
/// two reads what it writes. With `takes_scalars`, a producer of one element is pulled into a
/// larger Map too, if nothing else reads it.
class MapFusion {
 public:
  MapFusion(Computation& computation, bool takes_scalars)
      : computation_(computation),
        takes_scalars_(takes_scalars),
        readers_(readers_of(computation)),
        merged_into_(computation.instructions.size() + 1) {
    std::iota(merged_into_.begin(), merged_into_.end(), 0);
  }

  void run() {
    for (int i = 0; i < static_cast<int>(computation_.instructions.size()); ++i) {
      host::check_interrupt_at(i);
      if (!std::holds_alternative<Map>(computation_.instructions[i].primitive)) continue;
      while (absorb_one_producer(i)) {
      }
    }
    remove_emptied(computation_);
  }

 private:
  int current_place(int instruction) const {
    while (merged_into_[instruction] != instruction) instruction = merged_into_[instruction];
    return instruction;
  }

  const Shape& shape_of(const Instruction& map) const {
    return computation_.values[map.outputs[0]].type.shape;
  }

  /// The outputs of `producer` that must still be written if it moves to `place`, or nothing if it
  /// cannot move there.
  std::optional<std::vector<int>> outputs_to_keep(const Instruction& producer, int place) const {
    const Instruction& user = computation_.instructions[place];
    if (!std::holds_alternative<Map>(producer.primitive) || producer.phase != user.phase) {
      return std::nullopt;
    }
    const bool is_alike = shape_of(producer) == shape_of(user);
    if (!is_alike && !(takes_scalars_ && element_count(shape_of(producer)) == 1))
      return std::nullopt;
    for (const int input : user.inputs) {
      const int root = computation_.root(input);
      if (root != input && index_of(producer.outputs, root) >= 0) return std::nullopt;
    }
    const int origin = current_place(computation_.values[producer.outputs[0]].producer);
    std::vector<int> kept;
    for (const int output : producer.outputs) {
      bool is_read_later = false;
      for (const int reader : readers_[output]) {
        const int at = current_place(reader);
        if (at < place && at != origin) return std::nullopt;
        is_read_later = is_read_later || at > place;
      }
      if (is_read_later) kept.push_back(output);
    }
    if (!is_alike && !kept.empty()) return std::nullopt;
    return kept;
  }

  bool absorb_one_producer(int place) {
    Instruction& user = computation_.instructions[place];
    for (const int input : user.inputs) {
      if (computation_.values[input].producer < 0) continue;
      const int origin = current_place(computation_.values[input].producer);
      Instruction& producer = computation_.instructions[origin];
      const std::optional<std::vector<int>> kept = outputs_to_keep(producer, place);
      if (!kept) continue;
      Instruction merged = merge_maps(producer, user, *kept);
      if (!is_within_limits(merged)) continue;
      user = std::move(merged);
      producer = {};
      merged_into_[origin] = place;
      return true;
    }
    return false;
  }

  Computation& computation_;
  bool takes_scalars_;
  std::vector<std::vector<int>> readers_;
  std::vector<int> merged_into_;
};

}  // namespace

void fuse_maps(Computation& computation) {
  // Scalars come second, so that they never use up the room that a merge of arrays needs.
  MapFusion(computation, false).run();
  MapFusion(computation, true).run();
}

}  // namespace mx
