#pragma once

#include <cstddef>
#include <vector>

#include "ir/builder.h"

namespace mx {

/// Where values lie in an arena, which is a list of buffers.
struct MemoryPlan {
  struct Place {
    /// -1 for what takes no memory.
    int buffer = -1;
    /// In bytes.
    size_t offset = 0;
  };
  /// For each value that is neither a view nor in a slot.
  std::vector<Place> values;
  /// For each instruction.
  std::vector<Place> workspaces;
  std::vector<size_t> buffer_bytes;
};

/// Places values by liveness, after resolve_stores(). A value that a later phase reads is never
/// overwritten, since that phase may run again. No buffer is larger than `largest_buffer` bytes,
/// unless it holds a single value.
MemoryPlan plan_memory(const Computation& computation, const std::vector<size_t>& workspace_bytes,
                       const Rewrites& rewrites, size_t largest_buffer);

}  // namespace mx
