#include "graph/editing.h"

#include <map>
#include <memory>
#include <utility>

namespace mx {

int add_value(Computation& computation, TensorType type) {
  computation.values.push_back({std::move(type)});
  return static_cast<int>(computation.values.size()) - 1;
}

int64_t count_of(const Computation& computation, int value) {
  return element_count(computation.values[value].type.shape);
}

std::vector<bool> stored_values(const Computation& computation) {
  std::vector<bool> is_stored(computation.values.size());
  for (const Computation::Store& store : computation.stores) {
    is_stored[computation.root(store.value)] = true;
  }
  return is_stored;
}

Computation::Instruction merged(Computation& computation, MergedWork::Kind kind,
                                const std::vector<Computation::Instruction>& parts,
                                const std::vector<int>& in_registers) {
  using Link = MergedWork::Link;
  const auto work = std::make_shared<MergedWork>();
  work->kind = kind;
  Computation::Instruction whole{Merged{work}, {}, {}, parts[0].phase, parts[0].label};
  std::map<int, Link> links;
  for (const int value : in_registers) links[value] = {Link::To::kRegisters, 0};
  const auto link = [&](int value, Link::To to, std::vector<int>& operands) {
    const auto [found, is_new] = links.emplace(computation.root(value), Link{to, operands.size()});
    if (is_new) operands.push_back(found->first);
    return found->second;
  };
  bool is_one_layer = true;
  for (const Computation::Instruction& instruction : parts) {
    MergedWork::Part part{computation.spec_of(instruction), {}, {}};
    for (const int input : instruction.inputs) {
      part.inputs.push_back(link(input, Link::To::kInput, whole.inputs));
    }
    for (const int output : instruction.outputs) {
      part.outputs.push_back(link(output, Link::To::kOutput, whole.outputs));
    }
    work->parts.push_back(std::move(part));
    is_one_layer = is_one_layer && instruction.label == whole.label;
  }
  if (!is_one_layer) {
    whole.label = static_cast<int>(computation.labels.size());
    computation.labels.emplace_back("Several layers");
  }
  return whole;
}

}  // namespace mx
