#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "graph/editing.h"
#include "graph/rewrites.h"

namespace mx {
namespace {

using Instruction = Computation::Instruction;

/// Of all the parts together, so that a kernel's arguments stay within what OpenCL guarantees.
constexpr size_t kMaxOperands = 32;

size_t operand_count(const Instruction& instruction) {
  return instruction.inputs.size() + instruction.outputs.size();
}

/// Whether it takes the statistics of each channel over a whole batch.
bool is_batch_statistics(const Instruction& instruction) {
  const auto* moments = std::get_if<Moments>(&instruction.primitive);
  const auto* sums = std::get_if<CenteredSums>(&instruction.primitive);
  if (moments == nullptr && sums == nullptr) return false;
  const Axis& axis = moments != nullptr ? moments->axis : sums->axis;
  return axis.outer == 1 && axis.length > 1;
}

class StatisticsMerger {
 public:
  explicit StatisticsMerger(Computation& computation)
      : computation_(computation),
        instructions_(computation.instructions),
        readers_(readers_of(computation)),
        is_stored_(stored_values(computation)),
        places_(instructions_.size() + 1) {
    std::iota(places_.begin(), places_.end(), 0);
  }

  void run() {
    for (int at = 0; at < static_cast<int>(instructions_.size()); ++at) {
      if (!is_batch_statistics(instructions_[at])) continue;
      std::vector<Instruction> parts;
      std::vector<int> terms;
      Instruction statistics = instructions_[at];
      if (const int source = source_of_gradient(at); source >= 0) {
        parts.push_back(take_source(source, at, terms));
        std::copy(terms.begin(), terms.end(), statistics.inputs.begin());
      }
      parts.push_back(std::move(statistics));
      take_followers(at, parts);
      if (parts.size() == 1) continue;
      for (Instruction& part : parts) part.label = instructions_[at].label;
      instructions_[at] = merged(computation_, MergedWork::Kind::kStatistics, parts, terms);
    }
    remove_emptied(computation_);
  }

 private:
  const Shape& shape_of(int value) const { return computation_.values[value].type.shape; }

  /// Whether it is a Map that is still in its own place, in the phase of the instruction `at`.
  bool is_free_map(int index, int at) const {
    return index >= 0 && index < static_cast<int>(instructions_.size()) &&
           places_[index] == index && instructions_[index].phase == instructions_[at].phase &&
           std::holds_alternative<Map>(instructions_[index].primitive);
  }

  std::vector<int> large_inputs(const Instruction& map) const {
    std::vector<int> large;
    for (const int input : map.inputs) {
      if (count_of(computation_, input) == count_of(computation_, map.outputs[0])) {
        large.push_back(input);
      }
    }
    return large;
  }

  /// The Map that makes the g of the CenteredSums `at`, if it can wait until then, or else -1.
  int source_of_gradient(int at) const {
    const Instruction& sums = instructions_[at];
    if (!std::holds_alternative<CenteredSums>(sums.primitive)) return -1;
    const int g = sums.inputs[0];
    const int source = computation_.values[g].producer;
    if (!is_free_map(source, at) || shape_of(sums.inputs[1]) != shape_of(g)) return -1;
    const Instruction& map = instructions_[source];
    const auto is_float32 = [](const Map::Step& step) {
      return step.dtype == DType::kFloat32 || step.dtype == DType::kBfloat16;
    };
    const std::vector<Map::Step>& steps = std::get<Map>(map.primitive).steps;
    if (!std::all_of(steps.begin(), steps.end(), is_float32)) return -1;
    for (const int output : map.outputs) {
      if (output == computation_.root(sums.inputs[1]) ||
          output == computation_.root(sums.inputs[2])) {
        return -1;
      }
      for (const int reader : readers_[output]) {
        if (places_[reader] < at) return -1;
      }
    }
    return source;
  }

  /// An activation's gradient reads the layer's output. If that follows from x alone, which the
  /// sums read anyway, it is cheaper to compute again than to read.
  void recompute_from(int x, Instruction& map, int at) const {
    for (const int input : large_inputs(map)) {
      const int producer = computation_.values[input].producer;
      if (!is_free_map(producer, at)) continue;
      const Instruction& forward = instructions_[producer];
      if (large_inputs(forward) != std::vector<int>{x}) continue;
      Instruction both = merge_maps(forward, map, {});
      if (is_within_limits(both)) map = std::move(both);
    }
  }

  /// Lets the one other reader of the map's one output compute it too, if that reads no more.
  bool repeat_in_reader(const Instruction& map, int at) {
    const int g = map.outputs[0];
    if (map.outputs.size() != 1 || readers_[g].size() != 2) return false;
    const int index = readers_[g][0] == at ? readers_[g][1] : readers_[g][0];
    if (!is_free_map(index, at)) return false;
    Instruction& reader = instructions_[index];
    if (std::count(reader.inputs.begin(), reader.inputs.end(), g) == 0 ||
        shape_of(reader.outputs[0]) != shape_of(g)) {
      return false;
    }
    Instruction both = merge_maps(map, reader, {});
    if (!is_within_limits(both) || large_inputs(both).size() > large_inputs(reader).size()) {
      return false;
    }
    reader = std::move(both);
    return true;
  }

  /// The Map `source`, with the two `terms` of the sums as its last outputs.
  Instruction take_source(int source, int at, std::vector<int>& terms) {
    const int g = instructions_[at].inputs[0];
    const int x = instructions_[at].inputs[1];
    Instruction map = std::exchange(instructions_[source], {});
    places_[source] = at;
    recompute_from(x, map, at);
    const std::vector<int> kept = repeat_in_reader(map, at) ? std::vector<int>{} : map.outputs;
    terms = {add_value(computation_, {shape_of(g)}), add_value(computation_, {shape_of(g)})};
    const Map pass_on{{}, {{Fn::identity, {0}}, {Fn::identity, {1}}}, {2, 3}};
    return merge_maps(map, {pass_on, {g, x}, terms, map.phase, map.label}, kept);
  }

  /// A Map that stores is left out, since only as a Map of its own can it work in place.
  bool can_follow(int index, int at) const {
    if (!is_free_map(index, at)) return false;
    const Instruction& map = instructions_[index];
    const auto is_float32 = [&](int value) {
      return computation_.values[value].type.dtype == DType::kFloat32;
    };
    const auto is_ready = [&](int input) {
      const int producer = computation_.values[computation_.root(input)].producer;
      return is_float32(input) && (producer < 0 || places_[producer] <= at);
    };
    const auto is_plain = [&](int output) { return is_float32(output) && !is_stored_[output]; };
    return count_of(computation_, map.outputs[0]) ==
               count_of(computation_, instructions_[at].outputs[0]) &&
           std::all_of(map.inputs.begin(), map.inputs.end(), is_ready) &&
           std::all_of(map.outputs.begin(), map.outputs.end(), is_plain);
  }

  /// Adds the Maps that work on the results, channel by channel.
  void take_followers(int at, std::vector<Instruction>& parts) {
    size_t operands = 0;
    for (const Instruction& part : parts) operands += operand_count(part);
    std::set<int> candidates;
    const auto add_readers = [&] {
      for (const int output : parts.back().outputs) {
        candidates.insert(readers_[output].begin(), readers_[output].end());
      }
    };
    add_readers();
    // Readers come later than what they read, so the loop reaches those that it adds.
    for (const int index : candidates) {
      if (!can_follow(index, at)) continue;
      operands += operand_count(instructions_[index]);
      if (operands > kMaxOperands) return;
      parts.push_back(std::exchange(instructions_[index], {}));
      places_[index] = at;
      add_readers();
    }
  }

  Computation& computation_;
  std::deque<Instruction>& instructions_;
  std::vector<std::vector<int>> readers_;
  std::vector<bool> is_stored_;
  /// Where each instruction now runs.
  std::vector<int> places_;
};

}  // namespace

void merge_statistics(Computation& computation) { StatisticsMerger(computation).run(); }

}  // namespace mx
