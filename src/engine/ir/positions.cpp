#include "ir/positions.h"

#include <limits>

#include "base/error.h"

namespace mx {
namespace {

Axis axis_of(Tensor x, int axis) {
  axis = resolve_axis(axis, x.rank());
  return {element_count(x.shape(), 0, axis), x.dim(axis),
          element_count(x.shape(), axis + 1, x.rank())};
}

Tensor scatter(Tensor values, Tensor indices, int axis, int64_t length, bool per_element) {
  Indexing indexing{axis_of(values, axis), values.dim(axis), per_element};
  indexing.axis.length = length;
  ensure(indices.size() == (per_element ? values.size() : indexing.count),
         "each scattered value needs an index");
  Shape shape = values.shape();
  shape[resolve_axis(axis, values.rank())] = length;
  element_count(shape);
  if (indices.dtype() != DType::kFloat32) indices = cast(indices, DType::kInt32);
  return values.builder().emit(ScatterAdd{indexing}, {cast(values, DType::kFloat32), indices},
                               {{shape}})[0];
}

}  // namespace

Tensor sorting_order(Tensor x, int axis, bool descending) {
  constexpr int64_t kMostSorted = std::numeric_limits<int32_t>::max();
  if (x.dim(axis) > kMostSorted) {
    fail(ErrorKind::kShape, "Cannot sort ", x.dim(axis), " values: the limit is ", kMostSorted,
         ".");
  }
  return x.builder().emit(Sort{axis_of(x, axis), descending}, {cast(x, DType::kFloat32)},
                          {{x.shape(), DType::kInt32}})[0];
}

Tensor running_sum(Tensor x, int axis, bool from_end) {
  return x.builder().emit(Scan{axis_of(x, axis), from_end}, {cast(x, DType::kFloat32)},
                          {{x.shape()}})[0];
}

Tensor add_rows(Tensor values, Tensor indices, int64_t length) {
  return scatter(values, indices, 0, length, false);
}

Tensor add_along(Tensor values, Tensor indices, int axis, int64_t length) {
  return scatter(values, indices, axis, length, true);
}

Tensor slice_along(Tensor x, int axis, int64_t begin, int64_t count) {
  axis = resolve_axis(axis, x.rank());
  if (begin == 0 && count == x.dim(axis)) return x;
  Shape first(x.rank(), 0);
  Shape extents = x.shape();
  first[axis] = begin;
  extents[axis] = count;
  return slice(x, first, extents, Shape(x.rank(), 1));
}

void require_exact_positions(int64_t count) {
  constexpr int64_t kMostExact = int64_t{1} << 24;
  if (count <= kMostExact) return;
  fail(ErrorKind::kShape, "It would have to tell ", count,
       " positions apart, but float32 is exact only up to ", kMostExact, ".");
}

void warn_if_outside(Tensor indices, int64_t low, int64_t length) {
  const Tensor is_inside = apply(Fn::greater_equal, indices, static_cast<double>(low)) *
                           apply(Fn::lesser, indices, static_cast<double>(length));
  warn_if(apply(Fn::logical_not, is_inside),
          text("Some indices are outside ", low, " to ", length - 1,
               ", and were clipped to that range. Indices count from 0."));
}

}  // namespace mx
