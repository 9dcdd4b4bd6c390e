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
  return values.builder().emit_computed(ScatterAdd{indexing}, {values, as_indices(indices)}, shape);
}

}  // namespace

Tensor sorting_order(Tensor x, int axis, bool descending) {
  constexpr int64_t kMostSorted = std::numeric_limits<int32_t>::max();
  if (x.dim(axis) > kMostSorted) {
    fail(ErrorKind::kShape, "Cannot sort ", x.dim(axis), " values: the limit is ", kMostSorted,
         ".");
  }
  return x.builder().emit(Sort{axis_of(x, axis), descending}, {x}, {{x.shape(), DType::kInt32}})[0];
}

Tensor running_sum(Tensor x, int axis, bool from_end) {
  return x.builder().emit_computed(Scan{axis_of(x, axis), from_end}, {x}, x.shape());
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

void refuse_rounded_indices(Tensor indices, int64_t length) {
  const int64_t last = last_exact_integer(DType::kFloat32);
  if (indices.dtype() != DType::kFloat32 || length <= last + 1) return;
  fail_if(apply(Fn::greater_equal, indices, static_cast<double>(last)),
          text("Some indices are ", last,
               " or more, where float32 no longer tells positions apart. "
               "Give them as int32 or int64."));
}

Tensor whole_positions(Tensor indices, int64_t last) {
  refuse_rounded_indices(indices, last);
  return apply(Fn::trunc, cast(indices, position_type(indices.dtype(), last)));
}

Tensor stored_positions(Tensor positions, int64_t last, DType wanted) {
  return cast(positions, last <= last_exact_integer(wanted) ? wanted : DType::kInt64);
}

void require_room_for_positions(DType dtype, int64_t last) {
  if (last <= last_exact_integer(dtype)) return;
  fail(ErrorKind::kArgument, "`dtype` is \"", name_of(dtype),
       "\", which cannot hold positions up to ", last, ". Use \"",
       last <= last_exact_integer(DType::kInt32) ? "int32" : "float64", "\".");
}

void warn_if_outside(Tensor indices, int64_t low, int64_t length) {
  indices = whole_positions(indices, length);
  const Tensor is_inside = apply(Fn::greater_equal, indices, static_cast<double>(low)) *
                           apply(Fn::lesser, indices, static_cast<double>(length));
  warn_if(apply(Fn::logical_not, is_inside),
          text("Some indices are outside ", low, " to ", length - 1,
               ", and were clipped to that range. Indices count from 0."));
}

}  // namespace mx
