#include <algorithm>
#include <climits>
#include <map>
#include <set>
#include <utility>

#include "graph/chains.h"
#include "graph/editing.h"

namespace mx {
namespace {

using Instruction = Computation::Instruction;

/// Whether each step takes less time than its result would take to come from memory.
bool is_cheap_map(const Instruction& instruction) {
  const auto* map = std::get_if<Map>(&instruction.primitive);
  const auto is_cheap = [](const Map::Step& step) {
    const Fn fn = step.fn;
    return fn == Fn::add || fn == Fn::subtract || fn == Fn::multiply || fn == Fn::multiply_add ||
           fn == Fn::relu || fn == Fn::clip;
  };
  return map != nullptr && std::all_of(map->steps.begin(), map->steps.end(), is_cheap);
}

class Recomputer {
 public:
  explicit Recomputer(Computation& computation)
      : computation_(computation), first_store_(computation.slots.size(), INT_MAX) {
    for (const Computation::Store& store : computation.stores) {
      first_store_[store.slot] = std::min(first_store_[store.slot], store.phase);
    }
  }

  void visit(Chain& chain) {
    if (chain.parts.size() == 1) return;
    note_reads(chain);
    for (size_t at = 0; at < chain.parts.size(); ++at) {
      for (size_t i = 0; i < chain.parts[at].inputs.size(); ++i) {
        const int value = computation_.root(chain.parts[at].inputs[i]);
        const auto recipe = recipes_.find(value);
        if (recipe != recipes_.end() && can_repeat(recipe->second, chain)) {
          repeat(recipe->second, chain, at++);
        }
      }
    }
    for (const Instruction& part : chain.parts) {
      if (!is_cheap_map(part)) continue;
      for (const int output : part.outputs) recipes_.emplace(output, part);
    }
  }

 private:
  void note_reads(const Chain& chain) {
    read_in_strips_.clear();
    read_whole_.clear();
    for (const Instruction& part : chain.parts) {
      const StripRule rule = strip_rule(computation_.spec_of(part)).value();
      for (size_t i = 0; i < part.inputs.size(); ++i) {
        (rule.cuts_input[i] ? read_in_strips_ : read_whole_)
            .insert(computation_.root(part.inputs[i]));
      }
    }
  }

  bool can_repeat(const Instruction& map, const Chain& chain) const {
    const int64_t count = count_of(computation_, map.outputs[0]);
    const auto is_at_hand = [&](int input) {
      const int root = computation_.root(input);
      // A later phase would see what an earlier one has stored.
      const int slot = computation_.values[root].slot;
      if (slot >= 0 && first_store_[slot] < chain.parts[0].phase) return false;
      return count_of(computation_, input) < count || read_in_strips_.count(root) > 0;
    };
    const auto is_read_whole = [&](int output) { return read_whole_.count(output) > 0; };
    return strip_rule(computation_.spec_of(map)).value().rows % chain.strips == 0 &&
           std::all_of(map.inputs.begin(), map.inputs.end(), is_at_hand) &&
           std::none_of(map.outputs.begin(), map.outputs.end(), is_read_whole);
  }

  /// Puts a copy of the Map before the part `at`, for that and the later ones to read.
  void repeat(Instruction map, Chain& chain, size_t at) {
    map.phase = chain.parts[at].phase;
    map.label = chain.parts[at].label;
    for (int& output : map.outputs) {
      const int old = output;
      output = add_value(computation_, type_of(old));
      for (size_t later = at; later < chain.parts.size(); ++later) {
        for (int& input : chain.parts[later].inputs) {
          if (computation_.root(input) == old)
            input = add_view(computation_, output, type_of(input));
        }
      }
    }
    chain.parts.insert(chain.parts.begin() + static_cast<std::ptrdiff_t>(at), std::move(map));
  }

  TensorType type_of(int value) const { return computation_.values[value].type; }

  Computation& computation_;
  /// For each slot, the first phase that writes to it.
  std::vector<int> first_store_;
  /// The cheap Maps of earlier chains, by their outputs.
  std::map<int, Instruction> recipes_;
  /// By the chain that is being visited.
  std::set<int> read_in_strips_;
  std::set<int> read_whole_;
};

}  // namespace

void recompute_maps(Computation& computation, std::vector<Chain>& chains) {
  Recomputer recomputer(computation);
  for (Chain& chain : chains) recomputer.visit(chain);
}

}  // namespace mx
