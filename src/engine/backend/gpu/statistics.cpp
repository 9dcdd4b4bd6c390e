#include "backend/gpu/statistics.h"

#include "backend/gpu/axis_layout.h"
#include "backend/gpu/families.h"
#include "backend/gpu/kernels/bfloat16.h"
#include "backend/gpu/kernels/common.h"
#include "backend/gpu/kernels/statistics.h"
#include "base/text.h"

namespace mx::gpu {
namespace {

/// Each tile of a launch that finishes its own parts needs one.
constexpr int64_t kCounters = 4096;
/// For each column.
constexpr int64_t kMaxStateBytes = 12;

Axis axis_of(const Primitive& primitive) {
  if (const auto* moments = std::get_if<Moments>(&primitive)) return moments->axis;
  if (const auto* sums = std::get_if<CenteredSums>(&primitive)) return sums->axis;
  return std::get<Reduce>(primitive).axis;
}

/// A Map that only reads the terms.
PlacedMap plain_source(const PlacedStatistics& statistics, int terms) {
  const Shape shape{element_count(statistics.spec.inputs[0].shape)};
  PlacedMap source;
  Map map;
  for (int i = 0; i < terms; ++i) {
    map.steps.push_back({Fn::identity, {i}});
    map.results.push_back(terms + i);
    source.spec.inputs.push_back({shape, statistics.spec.inputs[i].dtype});
    source.spec.outputs.push_back({shape});
    source.inputs.push_back({statistics.inputs[i]});
  }
  source.spec.primitive = map;
  return source;
}

/// The first of the maps gives the terms.
void write_maps(KernelText& kernel, const std::vector<PlacedMap>& maps, int width) {
  MapWriter writer(kernel, maps);
  writer.write(maps[0], "", width);
  std::string followers;
  for (size_t i = 1; i < maps.size(); ++i) {
    const std::string prefix = text("follower", i, "_");
    writer.write(maps[i], prefix, 1);
    followers +=
        text("{ ", prefix, "Inputs in; { ", prefix, "LOAD(in) } ", prefix, "COMPUTE(in) } ");
  }
  kernel.define("FOLLOWERS", followers);
  writer.finish();
}

}  // namespace

void add_statistics(Plan& plan, const PlacedStatistics& statistics) {
  const KernelSpec& spec = statistics.spec;
  const bool is_moments = std::holds_alternative<Moments>(spec.primitive);
  const bool is_centered = std::holds_alternative<CenteredSums>(spec.primitive);
  const int terms = statistics.second_mean ? 3 : is_centered ? 2 : 1;
  std::vector<PlacedMap> maps{statistics.source ? *statistics.source
                                                : plain_source(statistics, terms)};
  maps.insert(maps.end(), statistics.followers.begin(), statistics.followers.end());

  Axis axis = axis_of(spec.primitive);
  const int width = axis.inner % kernels::kPack == 0 ? map_width(maps[0]) : 1;
  axis.inner /= width;
  const AxisLayout layout(axis);
  const int64_t parts = layout.best_parts(plan.groups_to_fill());
  const bool counts = plan.runtime().orders_groups() && (parts == 1 || layout.tiles() <= kCounters);

  KernelText kernel(is_moments ? "moments" : "sums", kernels::kStatistics);
  kernel.define("WIDTH", text(width))
      .define("ROWS", text(width == 1 ? kernels::kItems : 2))
      .define("TERMS", text(terms))
      .define("COUNTERS", text(counts ? kCounters : 0))
      .include(kernels::kStatisticsFunctions)
      .include(is_moments ? kernels::kMoments : kernels::kSums)
      .reads_reals("source", statistics.inputs.back(), spec.inputs.back().dtype)
      .integer("whole_length", axis.length);
  if (statistics.second_mean) {
    kernel.reads_reals("second_source", *statistics.second_mean, spec.inputs.back().dtype);
  }
  for (size_t i = 0; i < statistics.outputs.size(); ++i) {
    kernel.writes(text("result", i), statistics.outputs[i]);
  }
  write_maps(kernel, maps, width);
  const auto bytes = static_cast<size_t>(axis.outer * parts * axis.inner * width * kMaxStateBytes);
  // With one part the buffer goes unused, but the argument must still be valid.
  kernel.writes("partials", parts > 1 ? plan.scratch(bytes) : statistics.outputs[0], "State");
  layout.launch(plan, KernelText(kernel).integer("reads_partials", 0), parts);
  if (parts > 1 && !counts) {
    AxisLayout({axis.outer, parts, axis.inner})
        .launch(plan, kernel.integer("reads_partials", 1), 1);
  }
}

void add_steps(Plan& plan, const Moments& /*moments*/, const KernelSpec& spec) {
  add_statistics(plan, {spec, {Operand::input(0)}, {Operand::output(0), Operand::output(1)}});
}

void add_steps(Plan& plan, const CenteredSums& /*sums*/, const KernelSpec& spec) {
  add_statistics(plan, {spec,
                        {Operand::input(0), Operand::input(1), Operand::input(2)},
                        {Operand::output(0), Operand::output(1)}});
}

}  // namespace mx::gpu
