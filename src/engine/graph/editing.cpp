#include "graph/editing.h"

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>

namespace mx {
namespace {

using Link = MergedWork::Link;

/// Where the Map on whole arrays is among the parts, if there is one.
std::optional<size_t> place_of_map(const MergedWork& work) {
  using Kind = MergedWork::Kind;
  if (work.kind != Kind::kElementwise && work.kind != Kind::kStatistics) return std::nullopt;
  const size_t place = std::holds_alternative<PoolGradient>(work.parts[0].spec.primitive) ? 1 : 0;
  if (!std::holds_alternative<Map>(work.parts[place].spec.primitive)) return std::nullopt;
  return place;
}

/// Whether only the Map touches the two, and that element by element.
bool map_may_work_in_place(const MergedWork& work, const Computation::Instruction& instruction,
                           int input, int output) {
  const std::optional<size_t> place = place_of_map(work);
  for (size_t i = 0; i < work.parts.size(); ++i) {
    for (const auto* links : {&work.parts[i].inputs, &work.parts[i].outputs}) {
      for (const Link& link : *links) {
        const bool touches =
            (link.to == Link::To::kInput && instruction.inputs[link.position] == input) ||
            (link.to == Link::To::kOutput && instruction.outputs[link.position] == output);
        if (touches && (i != place || link.is_signs)) return false;
      }
    }
  }
  return true;
}

}  // namespace

int add_value(Computation& computation, TensorType type) {
  computation.values.push_back({std::move(type)});
  return static_cast<int>(computation.values.size()) - 1;
}

int add_view(Computation& computation, int value, TensorType type) {
  const int view = add_value(computation, std::move(type));
  computation.values[view].view_of = value;
  computation.values[view].root = computation.root(value);
  return view;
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
  if (whole == nullptr) return false;
  if (whole->work->kind == MergedWork::Kind::kAccumulating) {
    const std::vector<int>& inputs = instruction.inputs;
    return inputs.size() == 3 && inputs[2] == input;
  }
  if (whole->work->kind != MergedWork::Kind::kStrips) {
    return map_may_work_in_place(*whole->work, instruction, input, output);
  }
  // Each strip must be done with its own share of the input when it writes the output.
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
  const auto work = std::make_shared<MergedWork>();
  work->kind = kind;
  Computation::Instruction whole{Merged{work}, {}, {}, parts[0].phase, parts[0].label};
  std::map<int, Link> links;
  for (size_t i = 0; i < local.size(); ++i) links[local[i]] = {Link::To::kLocal, i};
  const auto link = [&](int value, Link::To to, std::vector<int>& operands) {
    const int root = computation.root(value);
    const bool is_signs = count_of(computation, value) > count_of(computation, root);
    const auto [found, is_new] = links.emplace(root, Link{to, operands.size(), is_signs});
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

Computation::Instruction& Parts::map() {
  return instructions[std::holds_alternative<PoolGradient>(instructions[0].primitive) ? 1 : 0];
}

std::optional<Parts> elementwise_parts(Computation& computation,
                                       const Computation::Instruction& instruction) {
  if (std::holds_alternative<Map>(instruction.primitive)) {
    return Parts{MergedWork::Kind::kElementwise, {instruction}, {}};
  }
  const auto* whole = std::get_if<Merged>(&instruction.primitive);
  if (whole == nullptr || !place_of_map(*whole->work)) return std::nullopt;
  Parts parts{whole->work->kind, {}, {}};
  const auto values_of = [&](const std::vector<Link>& links, const std::vector<TensorType>& types) {
    std::vector<int> values;
    for (size_t i = 0; i < links.size(); ++i) {
      const auto [to, position, is_signs] = links[i];
      if (to == Link::To::kLocal) {
        if (position >= parts.local.size()) parts.local.resize(position + 1, -1);
        if (parts.local[position] < 0) parts.local[position] = add_value(computation, types[i]);
      }
      const int root = (to == Link::To::kLocal   ? parts.local
                        : to == Link::To::kInput ? instruction.inputs
                                                 : instruction.outputs)[position];
      const bool is_alike = computation.values[root].type == types[i];
      values.push_back(is_alike ? root : add_view(computation, root, types[i]));
    }
    return values;
  };
  for (const MergedWork::Part& part : whole->work->parts) {
    parts.instructions.push_back({part.spec.primitive, values_of(part.inputs, part.spec.inputs),
                                  values_of(part.outputs, part.spec.outputs), instruction.phase,
                                  instruction.label});
  }
  return parts;
}

bool has_only_floats(const Computation& computation, const Computation::Instruction& map) {
  const auto is_float = [](DType type) {
    return type == DType::kFloat32 || type == DType::kBfloat16;
  };
  const std::vector<Map::Step>& steps = std::get<Map>(map.primitive).steps;
  return std::all_of(steps.begin(), steps.end(),
                     [&](const Map::Step& step) { return is_float(step.dtype); }) &&
         std::all_of(map.inputs.begin(), map.inputs.end(),
                     [&](int input) { return is_float(computation.values[input].type.dtype); });
}

}  // namespace mx
