#pragma once

#include <cstddef>
#include <vector>

#include "runtime/primitives.h"

namespace mx {

/// The primitives that a Merged stands for.
struct MergedWork {
  enum class Kind {
    /// Maps, and Rearranges of one piece. None touches what another writes.
    kSideBySide,
    /// A Moments or a CenteredSums, and then float32 Maps with an element for each of its results.
    /// Before a CenteredSums there may be a Map, whose last two outputs are the g and x to sum.
    kStatistics,
  };
  /// Where a part's operand is: among the inputs or the outputs of the Merged, or never in memory.
  struct Link {
    enum class To { kInput, kOutput, kRegisters };
    To to = To::kInput;
    size_t position = 0;
  };
  struct Part {
    KernelSpec spec;
    std::vector<Link> inputs;
    std::vector<Link> outputs;
  };

  Kind kind = Kind::kSideBySide;
  std::vector<Part> parts;
};

}  // namespace mx
