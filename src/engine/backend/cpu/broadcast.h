#pragma once

#include <cstdint>
#include <vector>

#include "backend/cpu/simd/routines.h"
#include "base/shape.h"

namespace mx::cpu {

/// Reads an input of a Map as if it had the shape of the outputs.
class Broadcast {
 public:
  /// The input's strides, 0 where it is stretched, over loops of these extents.
  Broadcast(const Shape& extents, const Shape& strides);

  /// The number of elements after which the values repeat.
  int64_t period() const { return period_; }

  /// Writes elements [begin, begin + count), and may overrun them by kMaxLanes.
  void expand(float* to, const float* input, int64_t begin, int64_t count) const;

  /// The same elements: in the input if they lie together there, or else expanded into `buffer`.
  const float* read(float* buffer, const float* input, int64_t begin, int64_t count) const;

 private:
  struct Level {
    int64_t extent;
    int64_t stride;
  };

  int64_t offset_of_row(int64_t row) const;

  Level columns_{1, 0};
  /// Fastest first, and never empty.
  std::vector<Level> rows_;
  int64_t period_ = 1;
  ExpandLoop expand_rows_;
};

}  // namespace mx::cpu
