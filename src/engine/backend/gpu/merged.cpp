#include "runtime/merged.h"

#include <algorithm>
#include <utility>

#include "backend/gpu/families.h"
#include "backend/gpu/statistics.h"
#include "base/error.h"

namespace mx::gpu {
namespace {

using Link = MergedWork::Link;
using Part = MergedWork::Part;

/// An operand in registers gets a place that nothing uses.
Operand operand_of(const Link& link) {
  return link.to == Link::To::kInput ? Operand::input(link.position)
                                     : Operand::output(link.position);
}

std::vector<Operand> operands_of(const std::vector<Link>& links) {
  std::vector<Operand> operands(links.size());
  std::transform(links.begin(), links.end(), operands.begin(), operand_of);
  return operands;
}

/// An input in registers comes from the PoolGradient `before`.
PlacedMap placed_map(const Part& part, const Part* before = nullptr) {
  using Form = MapOperand::Form;
  PlacedMap placed{part.spec, {}, {}};
  const auto in_memory = [](const Link& link) {
    return MapOperand{operand_of(link), link.is_signs ? Form::kSigns : Form::kPlain};
  };
  for (const Link& link : part.inputs) {
    if (link.to != Link::To::kLocal) {
      placed.inputs.push_back(in_memory(link));
      continue;
    }
    ensure(before != nullptr, "a Map's input in registers has a source");
    placed.inputs.push_back({operand_of(before->inputs[0]), Form::kPooled});
    placed.unpooling = {std::get<PoolGradient>(before->spec.primitive).pool,
                        before->spec.inputs[0].dtype, operand_of(before->inputs[1])};
  }
  for (const Link& link : part.outputs) {
    if (link.to != Link::To::kLocal) placed.outputs.push_back(in_memory(link));
  }
  return placed;
}

template <class Family>
bool is(const Part& part) {
  return std::holds_alternative<Family>(part.spec.primitive);
}

/// The Map of the parts of a MergedWork::Kind::kElementwise. It moves `part` past them.
PlacedMap take_map(std::vector<Part>::const_iterator& part) {
  const Part* before = is<PoolGradient>(*part) ? &*part++ : nullptr;
  return placed_map(*part++, before);
}

void add_merged_statistics(Plan& plan, const std::vector<Part>& parts) {
  auto part = parts.begin();
  std::optional<PlacedMap> source;
  if (!is<Moments>(*part) && !is<CenteredSums>(*part)) source = take_map(part);
  PlacedStatistics statistics{part->spec, operands_of(part->inputs), operands_of(part->outputs),
                              std::move(source)};
  while (++part != parts.end()) {
    if (is<Map>(*part)) {
      statistics.followers.push_back(placed_map(*part));
      continue;
    }
    statistics.second_mean = operand_of(part->inputs[2]);
    for (const Link& link : part->outputs) statistics.outputs.push_back(operand_of(link));
  }
  add_statistics(plan, statistics);
}

void add_side_by_side(Plan& plan, const std::vector<Part>& parts) {
  for (const Part& part : parts) {
    plan.hold_launches(operands_of(part.inputs), operands_of(part.outputs), [&] {
      if (const auto* map = std::get_if<Map>(&part.spec.primitive)) {
        add_steps(plan, *map, part.spec);
      } else {
        add_steps(plan, std::get<Rearrange>(part.spec.primitive), part.spec);
      }
    });
  }
  plan.launch_held();
}

}  // namespace

void add_steps(Plan& plan, const Merged& merged, const KernelSpec& /*spec*/) {
  const std::vector<Part>& parts = merged.work->parts;
  auto first = parts.begin();
  switch (merged.work->kind) {
    case MergedWork::Kind::kElementwise:
      return add_map(plan, take_map(first));
    case MergedWork::Kind::kStatistics:
      return add_merged_statistics(plan, parts);
    case MergedWork::Kind::kPooling:
      return add_maximum(plan, take_map(first), parts[1].spec, operands_of(parts[1].outputs));
    case MergedWork::Kind::kAccumulating:
      plan.copy_unless_same(operand_of(parts[1].inputs[1]), Operand::output(0),
                            parts[1].spec.outputs[0].bytes());
      return add_to_data_gradient(plan, first->spec, operands_of(first->inputs),
                                  Operand::output(0));
    case MergedWork::Kind::kSideBySide:
      return add_side_by_side(plan, parts);
    case MergedWork::Kind::kStrips:
      break;
  }
  ensure(false, "a GPU is given no strips");
}

}  // namespace mx::gpu
