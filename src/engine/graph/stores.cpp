#include "graph/stores.h"

#include <algorithm>
#include <utility>

#include "graph/editing.h"
#include "graph/rewrites.h"

namespace mx {
namespace {

int append_copy(Computation& computation, int value, int phase) {
  const TensorType type = computation.values[value].type;
  const Rearrange::View whole{0, 0, {1}};
  const Rearrange copy{{{{element_count(type.shape)}, whole, whole}}};
  const int result = static_cast<int>(computation.values.size());
  computation.values.push_back({type, static_cast<int>(computation.instructions.size())});
  computation.instructions.push_back({copy, {value}, {result}, phase, 0});
  return result;
}

/// Whether `value` may be written straight over `old`, a slot's contents, which have these readers.
bool may_overwrite(const Computation& computation, int value, int old,
                   const std::vector<int>& readers) {
  const int writer = computation.values[value].producer;
  const Computation::Instruction& instruction = computation.instructions[writer];
  const bool works_in_place = may_work_in_place(computation, instruction, old, value);
  return std::all_of(readers.begin(), readers.end(), [&](int reader) {
    return reader < writer || (reader == writer && works_in_place) ||
           computation.instructions[reader].phase > instruction.phase;
  });
}

void order_by_phase(Computation& computation) {
  std::stable_sort(computation.instructions.begin(), computation.instructions.end(),
                   [](const auto& a, const auto& b) { return a.phase < b.phase; });
  remove_emptied(computation);
}

}  // namespace

void resolve_stores(Computation& computation) {
  std::vector<Computation::Store> stores = std::exchange(computation.stores, {});
  std::vector<int> store_count(computation.slots.size());
  for (Computation::Store& store : stores) {
    ++store_count[store.slot];
    store.value = computation.root(store.value);
    // From here on every stored value has a producer in its phase, so the copies below read no slot
    // that another of them writes.
    const int producer = computation.values[store.value].producer;
    if (producer < 0 || computation.instructions[producer].phase != store.phase) {
      store.value = append_copy(computation, store.value, store.phase);
    }
  }
  order_by_phase(computation);

  const std::vector<std::vector<int>> readers = readers_of(computation);
  for (const Computation::Store& store : stores) {
    Computation::Value& value = computation.values[store.value];
    const int old = computation.slots[store.slot].loaded;
    const bool is_direct = value.slot < 0 && store_count[store.slot] == 1 &&
                           (old < 0 || may_overwrite(computation, store.value, old, readers[old]));
    const int written =
        is_direct ? store.value : append_copy(computation, store.value, store.phase);
    computation.values[written].slot = store.slot;
  }
  order_by_phase(computation);
}

void work_in_new_arrays(Computation& computation) {
  const std::vector<std::vector<int>> readers = readers_of(computation);
  for (int i = 0; i < static_cast<int>(computation.instructions.size()); ++i) {
    const Computation::Instruction& instruction = computation.instructions[i];
    for (const int output : instruction.outputs) {
      const int slot = computation.values[output].slot;
      if (slot < 0 || !computation.slots[slot].is_new) continue;
      for (const int input : instruction.inputs) {
        const int root = computation.root(input);
        Computation::Value& value = computation.values[root];
        if (value.slot < 0 && readers[root].back() == i &&
            computation.instructions[value.producer].phase == instruction.phase &&
            may_work_in_place(computation, instruction, root, output)) {
          value.slot = slot;
          break;
        }
      }
    }
  }
}

}  // namespace mx
