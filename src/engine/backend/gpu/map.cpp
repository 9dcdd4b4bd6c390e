#include "backend/gpu/families.h"
#include "backend/gpu/kernels/elementwise.h"
#include "backend/gpu/map_writer.h"

namespace mx::gpu {

void add_steps(Plan& plan, const Map& /*map*/, const KernelSpec& spec) {
  PlacedMap placed{spec, {}, {}};
  for (size_t i = 0; i < spec.inputs.size(); ++i) placed.inputs.push_back({Operand::input(i)});
  for (size_t i = 0; i < spec.outputs.size(); ++i) placed.outputs.push_back({Operand::output(i)});
  add_map(plan, placed);
}

void add_map(Plan& plan, const PlacedMap& placed) {
  const int64_t count = element_count(placed.spec.outputs[0].shape);
  const int width = map_width(placed);
  KernelText kernel("map", width == 1 ? kernels::kMap : kernels::kPackedMap);
  kernel.integer("count", count);
  MapWriter writer(kernel, {placed});
  writer.write(placed, "", width);
  writer.finish();
  if (width == 1) return plan.launch_items(kernel, count);
  plan.launch_threads(kernel, count / width);
}

}  // namespace mx::gpu
