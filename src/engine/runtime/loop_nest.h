#pragma once

#include <vector>

#include "base/shape.h"
#include "runtime/primitives.h"

namespace mx {

/// Nested loops over several strided operands, slowest first, with as few levels as possible (but
/// at least one): extents of 1 are dropped, and neighbours that every operand crosses evenly merge.
struct LoopNest {
  Shape extents;
  /// In elements, for each operand.
  std::vector<Shape> strides;
};

/// Operands are the Map's inputs, with stride 0 where they broadcast. Outputs are dense.
LoopNest map_loops(const KernelSpec& spec);

/// Operand 0 is the source and operand 1 the destination.
LoopNest piece_loops(const Rearrange::Piece& piece);

/// Whether the pieces leave part of this output to be zeroed.
bool needs_zeroing(const KernelSpec& spec, int output);

}  // namespace mx
