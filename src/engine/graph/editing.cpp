#include "graph/editing.h"

#include <algorithm>
#include <map>
#include <memory>
#include <string>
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

bool may_work_in_place(const Computation& computation, const Computation::Instruction& instruction,
                       int input, int output) {
  const TensorType& type = computation.values[input].type;
  // A broadcast input of a wider type can have as many bytes as the output.
  if (type.bytes() != computation.values[output].type.bytes() ||
      size_of(type.dtype) != size_of(computation.values[output].type.dtype)) {
    return false;
  }
  if (std::holds_alternative<Map>(instruction.primitive)) return true;
  const auto* whole = std::get_if<Merged>(&instruction.primitive);
  if (whole == nullptr || whole->work->kind != MergedWork::Kind::kStrips) return false;
  // Each strip must be done with its own share of the input when it writes the output.
  using Link = MergedWork::Link;
  bool is_written = false;
  for (const MergedWork::Part& part : whole->work->parts) {
    const auto is_output = [&](const Link& link) {
      return link.to == Link::To::kOutput && instruction.outputs[link.position] == output;
    };
    const bool writes = std::any_of(part.outputs.begin(), part.outputs.end(), is_output);
    is_written = is_written || (writes && !std::holds_alternative<Map>(part.spec.primitive));
    for (size_t i = 0; i < part.inputs.size(); ++i) {
      const Link& link = part.inputs[i];
      if (link.to != Link::To::kInput || instruction.inputs[link.position] != input) continue;
      if (is_written || part.spec.inputs[i].bytes() == type.bytes()) return false;
    }
    is_written = is_written || writes;
  }
  return true;
}

Computation::Instruction merged(Computation& computation, MergedWork::Kind kind,
                                const std::vector<Computation::Instruction>& parts,
                                const std::vector<int>& local) {
  using Link = MergedWork::Link;
  const auto work = std::make_shared<MergedWork>();
  work->kind = kind;
  Computation::Instruction whole{Merged{work}, {}, {}, parts[0].phase, parts[0].label};
  std::map<int, Link> links;
  for (size_t i = 0; i < local.size(); ++i) links[local[i]] = {Link::To::kLocal, i};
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
    std::string label = "Several layers";
    const std::string& first = computation.labels[whole.label];
    const std::string& last = computation.labels[parts.back().label];
    if (kind == MergedWork::Kind::kStrips && !first.empty() && !last.empty()) {
      label = first + " to " + last;
    }
    whole.label = static_cast<int>(computation.labels.size());
    computation.labels.push_back(std::move(label));
  }
  return whole;
}

}  // namespace mx
