#include "base/shape.h"

#include "base/error.h"

namespace mx {

int64_t element_count(const Shape& shape) {
  return element_count(shape, 0, static_cast<int>(shape.size()));
}

int64_t element_count(const Shape& shape, int begin, int end) {
  int64_t count = 1;
  for (int axis = begin; axis < end; ++axis) {
    if (shape[axis] < 0) fail(ErrorKind::kShape, "The dim ", shape, " has a negative extent.");
    if (__builtin_mul_overflow(count, shape[axis], &count) || count > kMaxElements) {
      fail(ErrorKind::kMemory, "An array of dim ", shape, " is too large: the limit is ",
           kMaxElements, " elements.");
    }
  }
  return count;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  const size_t skipped = result.size() - shorter.size();
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& extent = result[skipped + axis];
    if (extent == 1) extent = shorter[axis];
    if (shorter[axis] != extent && shorter[axis] != 1) {
      fail(ErrorKind::kShape, "The dims ", a, " and ", b,
           " do not broadcast: each pair of extents must be equal, or hold a 1.");
    }
  }
  return result;
}

int resolve_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail(ErrorKind::kShape, "Axis ", axis, " is out of range for an array with ", rank,
         rank == 1 ? " dimension" : " dimensions", " (axes count from 0).");
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace mx
