#pragma once

#include <optional>
#include <vector>

#include "backend/gpu/map_writer.h"
#include "backend/gpu/plan.h"

namespace mx::gpu {

/// A Moments, a CenteredSums or a Reduce of kind kSum, over float32 or bfloat16.
struct PlacedStatistics {
  KernelSpec spec;
  /// Those that `source` computes are not used.
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  /// The Maps before and after it, as in MergedWork::Kind::kStatistics.
  std::optional<PlacedMap> source = std::nullopt;
  std::vector<PlacedMap> followers = {};
  /// Of a second CenteredSums, whose outputs follow those of the first.
  std::optional<Operand> second_mean = std::nullopt;
};

void add_statistics(Plan& plan, const PlacedStatistics& statistics);

}  // namespace mx::gpu
