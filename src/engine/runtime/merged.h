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
    /// One Map. A PoolGradient of a maximum may come first, from (gradient of y, taps) to one
    /// float32 input of the Map.
    kElementwise,
    /// A Moments or a CenteredSums, and then float32 Maps with an element for each of its results.
    /// Before a CenteredSums there may be the parts of a kElementwise, whose last outputs are the g
    /// and x to sum. A second CenteredSums may then follow the first, with the same g.
    kStatistics,
    /// A Map with one float32 output, and the maximum of a Pool over that. The Pool may also write
    /// its uint8 taps: which element of each window was the first maximum, or kNoTap.
    kPooling,
    /// The data gradient of a pointwise Convolution, and a Map that adds the last input to it, all
    /// in bfloat16. The output may have the address of that input.
    kAccumulating,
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
    /// For a Map of a kElementwise or a kStatistics: whether memory holds only a bit for each
    /// element, which says if it is above zero, and is read as 1 or 0. The lowest bit of a byte is
    /// first. Only a Map whose fastest loop is whole bytes writes those, and with no PoolGradient.
    bool is_signs = false;
  };
  struct Part {
    KernelSpec spec;
    std::vector<Link> inputs;
    std::vector<Link> outputs;
  };

  /// For a window with nothing in it, or with NaN. No window has so many elements.
  static constexpr int64_t kNoTap = 255;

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
