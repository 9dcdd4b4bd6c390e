#pragma once

#include <cstddef>
#include <vector>

#include "ops/builder.h"

namespace mx {

/// Offsets into one arena, in bytes.
struct MemoryPlan {
  /// For each value that is neither a view nor in a slot.
  std::vector<size_t> values;
  /// For each instruction.
  std::vector<size_t> workspaces;
  size_t arena_bytes = 0;
};

/// Places values by liveness, after resolve_stores(). A value that a later phase reads is never
/// overwritten, since that phase may run again.
MemoryPlan plan_memory(const Computation& computation, const std::vector<size_t>& workspace_bytes,
                       const Rewrites& rewrites);

}  // namespace mx
