#include <algorithm>
#include <set>
#include <utility>

#include "base/host.h"
#include "graph/rewrites.h"

namespace mx {
namespace {

void prune_stores(Computation& computation) {
  std::set<std::pair<int, int>> seen;
  std::vector<Computation::Store> kept;
  for (auto store = computation.stores.rbegin(); store != computation.stores.rend(); ++store) {
    const bool is_last = seen.emplace(store->slot, store->phase).second;
    const bool changes = computation.values[computation.root(store->value)].slot != store->slot;
    if (is_last && changes) kept.push_back(*store);
  }
  computation.stores.assign(kept.rbegin(), kept.rend());
}

}  // namespace

void prune(Computation& computation) {
  prune_stores(computation);
  std::vector<bool> is_needed(computation.values.size());
  for (const Computation::Store& store : computation.stores) {
    is_needed[computation.root(store.value)] = true;
  }
  auto& instructions = computation.instructions;
  for (auto instruction = instructions.rbegin(); instruction != instructions.rend();
       ++instruction) {
    std::vector<int>& outputs = instruction->outputs;
    if (std::none_of(outputs.begin(), outputs.end(), [&](int v) { return is_needed[v]; })) {
      outputs.clear();
      continue;
    }
    for (int& input : instruction->inputs) {
      const int root = computation.root(input);
      is_needed[root] = true;
      if (computation.values[root].type == computation.values[input].type) input = root;
    }
  }
  remove_emptied(computation);
}

std::vector<std::vector<int>> readers_of(const Computation& computation) {
  std::vector<std::vector<int>> readers(computation.values.size());
  const int count = static_cast<int>(computation.instructions.size());
  for (int i = 0; i < count; ++i) {
    host::check_interrupt_at(i);
    for (const int input : computation.instructions[i].inputs) {
      readers[computation.root(input)].push_back(i);
    }
  }
  for (const Computation::Store& store : computation.stores) {
    readers[computation.root(store.value)].push_back(count);
  }
  return readers;
}

void remove_emptied(Computation& computation) {
  auto& instructions = computation.instructions;
  instructions.erase(std::remove_if(instructions.begin(), instructions.end(),
                                    [](const auto& each) { return each.outputs.empty(); }),
                     instructions.end());
  for (Computation::Value& value : computation.values) value.producer = -1;
  for (int i = 0; i < static_cast<int>(instructions.size()); ++i) {
    host::check_interrupt_at(i);
    for (const int output : instructions[i].outputs) computation.values[output].producer = i;
  }
}

}  // namespace mx
