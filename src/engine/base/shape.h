#pragma once

#include <cstdint>
#include <vector>

namespace mx {

/// Extents, slowest first. Also serves for strides and lists of axes.
using Shape = std::vector<int64_t>;

/// No array has more elements, so counts of bytes and strides stay far from overflow.
constexpr int64_t kMaxElements = int64_t{1} << 48;
constexpr int kMaxRank = 32;

/// The product of the extents. Throws if one is negative or the product exceeds kMaxElements.
int64_t element_count(const Shape& shape);

/// The product of the extents in [begin, end).
int64_t element_count(const Shape& shape, int begin, int end);

Shape dense_strides(const Shape& shape);

/// Aligns the fastest axes and stretches extents of 1. Throws if the shapes do not fit.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// Resolves a negative axis. Throws if it is out of range.
int resolve_axis(int64_t axis, int rank);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

}  // namespace mx
