#include <algorithm>
#include <utility>

#include "graph/editing.h"
#include "graph/rewrites.h"

namespace mx {
namespace {

using Instruction = Computation::Instruction;

/// A Map before a Pool is computed again for each window that an element is in.
constexpr int64_t kMaxOverlap = 4;
/// A normalisation's gradient reads its own input's twice. More readers share a copy in memory.
constexpr size_t kMaxSpreaders = 2;

class PoolingMerger {
 public:
  explicit PoolingMerger(Computation& computation)
      : computation_(computation),
        instructions_(computation.instructions),
        readers_(readers_of(computation)) {}

  void run() {
    for (int at = 0; at < static_cast<int>(instructions_.size()); ++at) {
      const auto* pool = std::get_if<Pool>(&instructions_[at].primitive);
      if (pool != nullptr && pool->kind == Pool::Kind::kMax &&
          volume(pool->window.kernel) < MergedWork::kNoTap) {
        merge(at);
      }
    }
    remove_emptied(computation_);
  }

 private:
  const Shape& shape_of(int value) const { return computation_.values[value].type.shape; }

  /// A store reads from past the last instruction.
  bool is_instruction(int reader) const { return reader < static_cast<int>(instructions_.size()); }

  std::vector<int> gradients_of(const Instruction& pool) const {
    std::vector<int> gradients;
    for (const int reader : readers_[pool.outputs[0]]) {
      if (!is_instruction(reader)) continue;
      const Instruction& other = instructions_[reader];
      if (std::holds_alternative<PoolGradient>(other.primitive) && other.inputs.size() == 3 &&
          computation_.root(other.inputs[1]) == computation_.root(pool.inputs[0]) &&
          computation_.root(other.inputs[2]) == pool.outputs[0] &&
          std::count(gradients.begin(), gradients.end(), reader) == 0) {
        gradients.push_back(reader);
      }
    }
    return gradients;
  }

  /// The Map that makes the input of the Pool `at` for that alone, or else -1.
  int source_of(int at, const std::vector<int>& gradients) const {
    const Instruction& pool = instructions_[at];
    const Window& window = std::get<Pool>(pool.primitive).window;
    const int x = computation_.root(pool.inputs[0]);
    const int source = computation_.values[x].producer;
    if (source < 0 || volume(window.kernel) > kMaxOverlap * volume(window.stride)) return -1;
    const Instruction& map = instructions_[source];
    const auto* program = std::get_if<Map>(&map.primitive);
    const bool suits = program != nullptr && program->steps.size() < Map::kMaxSteps &&
                       map.outputs.size() == 1 && map.phase == pool.phase &&
                       readers_[x].size() == 1 + gradients.size() &&
                       has_only_floats(computation_, map);
    return suits ? source : -1;
  }

  /// A Map from `from` to `to`, which may differ in type.
  Instruction copy(int from, int to, const Instruction& like) const {
    const Map map{{}, {{Fn::identity, {0}, computation_.values[to].type.dtype}}, {1}};
    return {map, {from}, {to}, like.phase, like.label};
  }

  void merge(int at) {
    Instruction pool = instructions_[at];
    const std::vector<int> gradients = gradients_of(pool);
    const int source = source_of(at, gradients);
    if (source < 0 && gradients.empty()) return;
    const int x = source < 0 ? pool.inputs[0] : computation_.root(pool.inputs[0]);
    const int local = add_value(computation_, {shape_of(x)});
    Instruction map = copy(x, local, pool);
    if (source >= 0) {
      map = merge_maps(std::exchange(instructions_[source], {}), map, {});
      // A later Pool's gradient must find these reads where they now are.
      for (const int input : map.inputs) {
        std::vector<int>& readers = readers_[computation_.root(input)];
        std::replace(readers.begin(), readers.end(), source, at);
      }
    }
    pool.inputs[0] = local;
    if (!gradients.empty()) {
      pool.outputs.push_back(add_value(computation_, {shape_of(pool.outputs[0]), DType::kUint8}));
    }
    instructions_[at] = merged(computation_, MergedWork::Kind::kPooling, {map, pool}, {local});
    for (const int gradient : gradients) spread_by_taps(gradient, pool.outputs[1]);
  }

  /// Whether the kernel `reader` can spread out the gradient `at` as it reads it.
  bool can_spread(int reader, int at) {
    if (!is_instruction(reader) || instructions_[reader].phase != instructions_[at].phase) {
      return false;
    }
    std::optional<Parts> parts = elementwise_parts(computation_, instructions_[reader]);
    if (!parts || &parts->map() != &parts->instructions[0]) return false;
    const int spread = instructions_[at].outputs[0];
    const auto count_reads = [&](const Instruction& part) {
      return std::count_if(part.inputs.begin(), part.inputs.end(),
                           [&](int input) { return computation_.root(input) == spread; });
    };
    const Instruction& map = parts->map();
    return count_reads(map) == 1 && has_only_floats(computation_, map) &&
           count_of(computation_, map.outputs[0]) == count_of(computation_, spread) &&
           std::none_of(parts->instructions.begin() + 1, parts->instructions.end(), count_reads);
  }

  void spread_by_taps(int at, int taps) {
    Instruction gradient = instructions_[at];
    const int spread = gradient.outputs[0];
    const int local = add_value(computation_, {shape_of(spread)});
    gradient.inputs = {gradient.inputs[0], taps};
    gradient.outputs = {local};
    const std::vector<int> readers = readers_[spread];
    if (readers.size() > kMaxSpreaders ||
        !std::all_of(readers.begin(), readers.end(), [&](int i) { return can_spread(i, at); })) {
      instructions_[at] = merged(computation_, MergedWork::Kind::kElementwise,
                                 {gradient, copy(local, spread, gradient)}, {local});
      return;
    }
    instructions_[at] = {};
    // The gradient of y may come from another Pool's, and that may be merged first or later.
    std::vector<int>& others = readers_[computation_.root(gradient.inputs[0])];
    others.erase(std::remove(others.begin(), others.end(), at), others.end());
    others.insert(others.end(), readers.begin(), readers.end());
    for (const int reader : readers) {
      Parts parts = elementwise_parts(computation_, instructions_[reader]).value();
      for (int& input : parts.map().inputs) {
        if (computation_.root(input) == spread)
          input = add_view(computation_, local, {shape_of(input)});
      }
      gradient.label = instructions_[reader].label;
      parts.instructions.insert(parts.instructions.begin(), gradient);
      parts.local.push_back(local);
      instructions_[reader] = merged(computation_, parts.kind, parts.instructions, parts.local);
    }
  }

  Computation& computation_;
  std::deque<Instruction>& instructions_;
  std::vector<std::vector<int>> readers_;
};

}  // namespace

void merge_pooling(Computation& computation) { PoolingMerger(computation).run(); }

}  // namespace mx
