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
      if (is_batch_statistics(instructions_[at])) merge(at);
    }
    remove_emptied(computation_);
  }

 private:
  void merge(int at) {
    const Instruction first = instructions_[at];
    const bool has_terms = std::holds_alternative<CenteredSums>(first.primitive) &&
                           shape_of(first.inputs[1]) == shape_of(first.inputs[0]);
    const int source = has_terms ? source_of_gradient(at) : -1;
    std::vector<Instruction> parts{first};
    if (const int partner = source >= 0 ? partner_of(at) : -1; partner >= 0) {
      parts.push_back(std::exchange(instructions_[partner], {}));
      places_[partner] = at;
    }
    const size_t sums = parts.size();
    take_followers(at, source >= 0 ? operand_count(instructions_[source]) : 0, parts);
    std::vector<int> terms;
    if (has_terms) {
      Instruction map = pass_terms(parts, sums, terms);
      if (source >= 0) map = take_source(source, at, map);
      parts.insert(parts.begin(), std::move(map));
    }
    if (parts.size() == 1) return;
    for (Instruction& part : parts) part.label = first.label;
    instructions_[at] = merged(computation_, MergedWork::Kind::kStatistics, parts, terms);
  }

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
    const int g = sums.inputs[0];
    const int source = computation_.values[g].producer;
    if (!is_free_map(source, at)) return -1;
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

  /// Whether the value is there before the instruction `at` runs.
  bool is_ready_before(int value, int at) const {
    const int producer = computation_.values[computation_.root(value)].producer;
    return producer < 0 || places_[producer] < at;
  }

  /// A later CenteredSums of the same g, as a residual block with a projection has, or else -1.
  int partner_of(int at) const {
    const Instruction& sums = instructions_[at];
    const int g = sums.inputs[0];
    const int source = computation_.values[g].producer;
    for (const int reader : readers_[g]) {
      if (reader <= at || reader >= static_cast<int>(instructions_.size())) continue;
      const Instruction& other = instructions_[reader];
      const auto is_ready = [&](int input) {
        return is_ready_before(input, at) &&
               computation_.values[computation_.root(input)].producer != source;
      };
      if (std::holds_alternative<CenteredSums>(other.primitive) && is_batch_statistics(other) &&
          other.phase == sums.phase && other.inputs[0] == g &&
          shape_of(other.inputs[1]) == shape_of(g) &&
          computation_.values[other.inputs[2]].type == computation_.values[sums.inputs[2]].type &&
          is_ready(other.inputs[1]) && is_ready(other.inputs[2])) {
        return reader;
      }
    }
    return -1;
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

  /// Where the instructions that read `value` now run, apart from `at`, in order.
  std::set<int> other_readers(int value, int at) const {
    std::set<int> places;
    for (const int reader : readers_[value]) places.insert(places_[reader]);
    places.erase(at);
    return places;
  }

  /// Whether it is a free Map that reads g as it is, element by element.
  bool maps_over(int index, int g, int at) const {
    if (!is_free_map(index, at)) return false;
    const Instruction& reader = instructions_[index];
    const auto is_view_of_g = [&](int input) {
      return input != g && computation_.root(input) == g;
    };
    return shape_of(reader.outputs[0]) == shape_of(g) &&
           std::none_of(reader.inputs.begin(), reader.inputs.end(), is_view_of_g);
  }

  /// If two Maps are all that read g besides its sums, makes them one, in the place of the first.
  void join_readers(int g, int at) {
    const std::set<int> readers = other_readers(g, at);
    if (readers.size() != 2) return;
    const int early = *readers.begin();
    const int late = *readers.rbegin();
    if (!maps_over(early, g, at) || !maps_over(late, g, at)) return;
    const std::vector<int>& inputs = instructions_[late].inputs;
    const auto is_ready = [&](int input) { return is_ready_before(input, early); };
    if (!std::all_of(inputs.begin(), inputs.end(), is_ready)) return;
    const Instruction& first = instructions_[early];
    Instruction both = merge_maps(first, instructions_[late], first.outputs);
    if (!is_within_limits(both)) return;
    instructions_[early] = std::move(both);
    instructions_[late] = {};
    places_[late] = early;
  }

  /// Lets the one other reader of the map's one output compute it too. That saves writing it, and
  /// so may cost one more read.
  bool repeat_in_reader(const Instruction& map, int at) {
    const int g = map.outputs[0];
    const std::set<int> readers = other_readers(g, at);
    if (map.outputs.size() != 1 || readers.size() != 1 || !maps_over(*readers.begin(), g, at)) {
      return false;
    }
    Instruction& reader = instructions_[*readers.begin()];
    Instruction both = merge_maps(map, reader, {});
    if (!is_within_limits(both) || large_inputs(both).size() > large_inputs(reader).size() + 1) {
      return false;
    }
    reader = std::move(both);
    return true;
  }

  /// A Map that gives g and each x to the first `sums` of the parts, which then read those `terms`.
  Instruction pass_terms(std::vector<Instruction>& parts, size_t sums, std::vector<int>& terms) {
    Instruction pass{Map{}, {parts[0].inputs[0]}, {}, parts[0].phase, parts[0].label};
    for (size_t i = 0; i < sums; ++i) pass.inputs.push_back(parts[i].inputs[1]);
    Map& map = std::get<Map>(pass.primitive);
    const int count = static_cast<int>(pass.inputs.size());
    for (int i = 0; i < count; ++i) {
      map.steps.push_back({Fn::identity, {i}});
      map.results.push_back(count + i);
      terms.push_back(add_value(computation_, {shape_of(pass.inputs[0])}));
    }
    for (size_t i = 0; i < sums; ++i) {
      parts[i].inputs[0] = terms[0];
      parts[i].inputs[1] = terms[i + 1];
    }
    pass.outputs = terms;
    return pass;
  }

  /// The Map `source`, followed by `pass`.
  Instruction take_source(int source, int at, const Instruction& pass) {
    Instruction map = std::exchange(instructions_[source], {});
    places_[source] = at;
    recompute_from(pass.inputs[1], map, at);
    join_readers(pass.inputs[0], at);
    return merge_maps(map, pass, repeat_in_reader(map, at) ? std::vector<int>{} : map.outputs);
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

  /// Adds the Maps that work on the results, channel by channel. The source has `operands`.
  void take_followers(int at, size_t operands, std::vector<Instruction>& parts) {
    std::set<int> candidates;
    const auto add_readers = [&](const Instruction& part) {
      for (const int output : part.outputs) {
        candidates.insert(readers_[output].begin(), readers_[output].end());
      }
    };
    for (const Instruction& part : parts) {
      operands += operand_count(part);
      add_readers(part);
    }
    // Readers come later than what they read, so the loop reaches those that it adds.
    for (const int index : candidates) {
      if (!can_follow(index, at)) continue;
      operands += operand_count(instructions_[index]);
      if (operands > kMaxOperands) return;
      parts.push_back(std::exchange(instructions_[index], {}));
      places_[index] = at;
      add_readers(parts.back());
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
