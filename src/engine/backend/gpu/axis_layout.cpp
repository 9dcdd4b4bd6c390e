#include "backend/gpu/axis_layout.h"

#include <algorithm>

#include "backend/gpu/kernels/common.h"
#include "backend/gpu/kernels/reduce.h"

namespace mx::gpu {
namespace {

constexpr int kGroupShift = 8;
static_assert(1 << kGroupShift == kGroupSize);
/// 32 floats are a warp's worth, and one cache line.
constexpr int kLineShift = 5;
/// A second launch costs more than this many loads by one thread.
constexpr int64_t kMinRowsToSplit = 64;
constexpr int64_t kMinRowsInPart = 16;
/// Rounding errors grow with the terms that one thread adds up.
constexpr int64_t kMaxRowsInPart = 1024;

/// The exponent of the least power of two that covers `extent`, up to `limit`.
int covering_shift(int64_t extent, int limit) {
  int shift = 0;
  while (shift < limit && (int64_t{1} << shift) < extent) ++shift;
  return shift;
}

}  // namespace

AxisLayout::AxisLayout(const Axis& axis) : axis_(axis) {
  const int line = covering_shift(axis.inner, kLineShift);
  length_shift_ = covering_shift(ceil_div(axis.length, kernels::kItems), kGroupShift - line);
  inner_shift_ = covering_shift(axis.inner, kGroupShift - length_shift_);
}

int64_t AxisLayout::best_parts(int64_t groups_to_fill) const {
  const int64_t rows = ceil_div(axis_.length, int64_t{1} << length_shift_);
  if (rows < kMinRowsToSplit) return 1;
  return std::max(std::min(groups_to_fill / tiles(), rows / kMinRowsInPart),
                  ceil_div(rows, kMaxRowsInPart));
}

void AxisLayout::launch(Plan& plan, KernelText kernel, int64_t parts) const {
  kernel.include(kernels::kAxisFunctions)
      .integer("outer", axis_.outer)
      .integer("length", axis_.length)
      .integer("inner", axis_.inner)
      .integer("inner_shift", inner_shift_)
      .integer("length_shift", length_shift_)
      .divisor("inner_tiles", inner_tiles())
      .divisor("parts", parts)
      .integer("part_length", round_up(ceil_div(axis_.length, parts), int64_t{1} << length_shift_));
  plan.launch_groups(kernel, tiles() * parts);
}

int64_t AxisLayout::inner_tiles() const {
  return ceil_div(axis_.inner, int64_t{1} << inner_shift_);
}

int64_t AxisLayout::tiles() const {
  return inner_tiles() * ceil_div(axis_.outer, kGroupSize >> (inner_shift_ + length_shift_));
}

}  // namespace mx::gpu
