#include "ops/generics/recycling.h"

#include <algorithm>

#include "base/error.h"
#include "ir/positions.h"
#include "ops/common.h"

namespace mx {
namespace {

/// With extents of 1 for the R dimensions that it lacks at the end.
Shape padded(const Shape& shape, size_t rank) {
  Shape result(rank - shape.size(), 1);
  result.insert(result.end(), shape.begin(), shape.end());
  return result;
}

bool can_stretch(const Shape& a, const Shape& b) {
  const size_t rank = std::max(a.size(), b.size());
  const Shape first = padded(a, rank);
  const Shape second = padded(b, rank);
  return std::equal(first.begin(), first.end(), second.begin(),
                    [](int64_t x, int64_t y) { return x == y || x == 1 || y == 1; });
}

[[noreturn]] void refuse(Tensor a, Tensor b, const char* rule) {
  fail(ErrorKind::kShape, "Operands of dim ", a.shape(), " and ", b.shape(), " do not fit. ", rule);
}

}  // namespace

Tensor repeat_to(Tensor x, const Shape& shape) {
  const int rank = static_cast<int>(shape.size());
  for (int first = 0; first <= rank; ++first) {
    if (element_count(shape, first, rank) != x.size()) continue;
    return first == rank ? reshape(x, {1}) : reshape(x, part_of(shape, first, rank));
  }
  const int64_t count = element_count(shape);
  const Tensor copies = broadcast_to(reshape(x, {x.size()}), {ceil_div(count, x.size()), x.size()});
  const Tensor flat = reshape(copies, {copies.size()});
  return reshape(flat.size() == count ? flat : slice_along(flat, 0, 0, count), shape);
}

std::pair<Tensor, Tensor> recycle(Tensor a, Tensor b) {
  if (a.shape() == b.shape()) return {a, b};
  if (a.rank() > 1 && b.rank() > 1) {
    if (!can_stretch(a.shape(), b.shape())) refuse(a, b, "Their extents must be equal, or 1.");
    return {a, b};
  }
  const bool keeps_first = a.size() == b.size() ? a.rank() > 1 : a.size() > b.size();
  const Tensor kept = keeps_first ? a : b;
  const Tensor repeated = keeps_first ? b : a;
  if (repeated.rank() > 1 && repeated.size() > 1) {
    refuse(a, b, "A vector cannot be longer than the array beside it.");
  }
  if (kept.size() % repeated.size() != 0) {
    refuse(a, b, "A vector is recycled only a whole number of times.");
  }
  const Tensor other = repeat_to(repeated, kept.shape());
  return keeps_first ? std::pair(a, other) : std::pair(other, b);
}

void recycled_shapes(ShapeQuery& query) {
  if (!query.inputs[0] || !query.inputs[1]) query.require_all_alike();
}

}  // namespace mx
