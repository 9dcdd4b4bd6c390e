#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/device.h"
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
    /// The parts are the work of one strip, of which there are `strips`. Where a part's operand is
    /// smaller than that of the Merged, each strip has its own share of it. An output that is not
    /// smaller is a term: of a sum, or of the Moments of all strips. A ScatterAdd keeps its whole
    /// geometry. Of an operand larger than its geometry, a MatMul takes the strip's own columns.
    kStrips,
  };
  /// Where a part's operand is: among the inputs or the outputs of the Merged, or among the values
  /// that only pass from one part to another.
  struct Link {
    enum class To { kInput, kOutput, kLocal };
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
  int64_t strips = 1;
};

/// The kernel of a Merged whose parts may keep weights packed.
class MergedKernel : public Kernel {
 public:
  struct KeptWeights {
    Kernel* part = nullptr;
    /// Among the inputs of the Merged.
    size_t input = 0;
    /// Before a run, this must be set to what the part's pack() wrote.
    Address* packed = nullptr;
  };
  virtual std::vector<KeptWeights> kept_weights() = 0;
};

}  // namespace mx
