#include "runtime/merged.h"

#include <utility>

#include "backend/gpu/families.h"
#include "backend/gpu/statistics.h"

namespace mx::gpu {
namespace {

using Link = MergedWork::Link;

/// An operand in registers gets a place that nothing uses.
std::vector<Operand> operands_of(const std::vector<Link>& links) {
  std::vector<Operand> operands;
  operands.reserve(links.size());
  for (const Link& link : links) {
    operands.push_back(link.to == Link::To::kInput ? Operand::input(link.position)
                                                   : Operand::output(link.position));
  }
  return operands;
}

PlacedMap placed_map(const MergedWork::Part& part) {
  std::vector<Link> written = part.outputs;
  while (!written.empty() && written.back().to == Link::To::kLocal) written.pop_back();
  return {part.spec, operands_of(part.inputs), operands_of(written)};
}

void add_merged_statistics(Plan& plan, const std::vector<MergedWork::Part>& parts) {
  const bool has_source = std::holds_alternative<Map>(parts[0].spec.primitive);
  auto part = parts.begin() + (has_source ? 1 : 0);
  PlacedStatistics statistics{part->spec, operands_of(part->inputs), operands_of(part->outputs)};
  if (has_source) statistics.source = placed_map(parts[0]);
  while (++part != parts.end()) statistics.followers.push_back(placed_map(*part));
  add_statistics(plan, statistics);
}

}  // namespace

void add_steps(Plan& plan, const Merged& merged, const KernelSpec& /*spec*/) {
  const std::vector<MergedWork::Part>& parts = merged.work->parts;
  if (merged.work->kind == MergedWork::Kind::kStatistics) return add_merged_statistics(plan, parts);
  for (const MergedWork::Part& part : parts) {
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

}  // namespace mx::gpu
