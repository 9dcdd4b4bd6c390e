// The part of ir/tensor.h that moves elements.

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "ir/layout.h"
#include "ir/positions.h"
#include "ir/tensor.h"

namespace mx {
namespace {

Rearrange::View dense_view(int operand, const Shape& shape, int64_t offset = 0) {
  return {operand, offset, dense_strides(shape)};
}

Rearrange::View slice_view(const Shape& shape, const Shape& begin, const Shape& extents,
                           const Shape& step) {
  ensure(
      begin.size() == shape.size() && extents.size() == shape.size() && step.size() == shape.size(),
      "a slice must have bounds for each axis");
  Rearrange::View view = dense_view(0, shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (extents[axis] == 0) continue;
    // The step of a single element is never taken, and may be large enough to overflow.
    const int64_t stride = extents[axis] == 1 ? 1 : step[axis];
    const int64_t room = stride > 0 ? shape[axis] - 1 - begin[axis] : begin[axis];
    if (stride == 0 || extents[axis] < 1 || begin[axis] < 0 || begin[axis] >= shape[axis] ||
        extents[axis] - 1 > room / std::abs(stride)) {
      fail(ErrorKind::kShape, "A slice of dim ", extents, " starting at ", begin,
           " does not lie within an array of dim ", shape, ".");
    }
    view.offset += begin[axis] * view.strides[axis];
    view.strides[axis] *= stride;
  }
  return view;
}

Shape permuted(const Shape& values, const Shape& permutation) {
  Shape result;
  for (const int64_t axis : permutation) result.push_back(values[axis]);
  return result;
}

bool keeps_element_order(const Shape& shape, Shape permutation) {
  permutation.erase(std::remove_if(permutation.begin(), permutation.end(),
                                   [&](int64_t axis) { return shape[axis] == 1; }),
                    permutation.end());
  return std::is_sorted(permutation.begin(), permutation.end());
}

Shape all_axes(int rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Tensor join(const Tensors& parts, int axis, const Shape& shape) {
  Rearrange copies;
  int64_t offset = 0;
  for (const Tensor& part : parts) {
    const int operand = static_cast<int>(copies.pieces.size());
    copies.pieces.push_back(
        {part.shape(), dense_view(operand, part.shape()), dense_view(0, shape, offset)});
    offset += element_count(part.shape(), axis, part.rank());
  }
  return parts[0].builder().emit(std::move(copies), parts, {{shape, parts[0].dtype()}})[0];
}

Tensor gather(Tensor x, Tensor indices, int axis, int64_t count, bool per_element, Shape result) {
  const Axis along{element_count(x.shape(), 0, axis), x.dim(axis),
                   element_count(x.shape(), axis + 1, x.rank())};
  refuse_rounded_indices(indices, along.length);
  const Gather primitive{{along, count, per_element}};
  return x.builder().emit(primitive, {x, as_indices(indices)}, {{std::move(result), x.dtype()}})[0];
}

}  // namespace

Tensor as_indices(Tensor indices) {
  if (indices.dtype() == DType::kInt32) return indices;
  const bool is_single = working_type(indices.dtype()) == DType::kFloat32;
  return cast(indices, is_single ? DType::kFloat32 : DType::kInt64);
}

Tensor reshape(Tensor x, Shape shape) {
  return x.shape() == shape ? x : x.builder().view(x, std::move(shape));
}

Tensor transpose(Tensor x, const Shape& permutation) {
  const Shape axes = all_axes(x.rank());
  if (!std::is_permutation(permutation.begin(), permutation.end(), axes.begin(), axes.end())) {
    fail(ErrorKind::kShape, "The axes must name each of 0 to ", x.rank() - 1, " once.");
  }
  Builder& builder = x.builder();
  if (const Builder::Notes& earlier = builder.notes(x); earlier.transposed) {
    return transpose(earlier.transposed, permuted(earlier.permutation, permutation));
  }
  const Shape shape = permuted(x.shape(), permutation);
  if (keeps_element_order(x.shape(), permutation)) return reshape(x, shape);

  const Rearrange::View from{0, 0, permuted(dense_strides(x.shape()), permutation)};
  const Rearrange copy{{{shape, from, dense_view(0, shape)}}};
  const Tensor result = builder.emit(copy, {x}, {{shape, x.dtype()}})[0];
  if (builder.rewrites().layout) {
    builder.notes(result).transposed = x;
    builder.notes(result).permutation = permutation;
  }
  return result;
}

Tensor move_axis(Tensor x, int from, int to) {
  from = resolve_axis(from, x.rank());
  Shape permutation = all_axes(x.rank());
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + resolve_axis(to, x.rank()), from);
  return transpose(x, permutation);
}

Tensor slice(Tensor x, const Shape& begin, const Shape& extents, const Shape& step) {
  const Rearrange copy{
      {{extents, slice_view(x.shape(), begin, extents, step), dense_view(0, extents)}}};
  return x.builder().emit(copy, {x}, {{extents, x.dtype()}})[0];
}

Tensor assign_slice(Tensor x, Tensor value, const Shape& begin, const Shape& step) {
  value = cast(value, x.dtype());
  const Shape extents = value.shape();
  const Rearrange copies{
      {{x.shape(), dense_view(0, x.shape()), dense_view(0, x.shape())},
       {extents, dense_view(1, extents), slice_view(x.shape(), begin, extents, step)}}};
  // The general rule for strided copies assumes that none overwrites another.
  return with_gradient(
      x.builder().emit(copies, {x, value}, {x.type()})[0], {x, value}, [=](Tensor g) -> Tensors {
        return {assign_slice(g, constant(g.builder(), 0, extents, g.dtype()), begin, step),
                slice(g, begin, extents, step)};
      });
}

Tensor concat(const Tensors& parts, int axis) {
  ensure(!parts.empty(), "concat needs an input");
  const int rank = parts[0].rank();
  axis = resolve_axis(axis, rank);
  Shape shape = parts[0].shape();
  int64_t length = 0;
  DType dtype = parts[0].dtype();
  for (const Tensor& part : parts) dtype = common_type(dtype, part.dtype());
  Tensors inputs;
  for (const Tensor& part : parts) {
    if (part.rank() == rank) shape[axis] = part.dim(axis);
    if (part.shape() != shape) {
      fail(ErrorKind::kShape, "Cannot join arrays of dim ", parts[0].shape(), " and ", part.shape(),
           " along axis ", axis, ": their other extents must be equal.");
    }
    length = element_count({length + shape[axis]});
    inputs.push_back(cast(part, dtype));
  }
  if (inputs.size() == 1) return inputs[0];
  shape[axis] = length;
  element_count(shape);
  if (axis != 1 || !prefers_channels_last(inputs, rank)) return join(inputs, axis, shape);

  for (Tensor& input : inputs) input = to_channels_last(input, rank);
  shape = inputs[0].shape();
  shape.back() = length;
  return to_channels_first(join(inputs, rank - 1, shape));
}

Tensors split(Tensor x, int axis, const Shape& lengths) {
  axis = resolve_axis(axis, x.rank());
  Rearrange copies;
  std::vector<TensorType> parts;
  Shape begin(x.rank(), 0);
  for (const int64_t length : lengths) {
    Shape shape = x.shape();
    shape[axis] = length;
    copies.pieces.push_back({shape, slice_view(x.shape(), begin, shape, Shape(x.rank(), 1)),
                             dense_view(static_cast<int>(parts.size()), shape)});
    parts.push_back({shape, x.dtype()});
    begin[axis] += length;
  }
  return x.builder().emit(std::move(copies), {x}, std::move(parts));
}

Tensor take(Tensor x, Tensor indices, int axis) {
  axis = resolve_axis(axis, x.rank());
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  return gather(x, indices, axis, indices.size(), false, shape);
}

Tensor take_along(Tensor x, Tensor indices, int axis) {
  axis = resolve_axis(axis, x.rank());
  Shape shape = x.shape();
  if (indices.rank() == x.rank()) shape[axis] = indices.dim(axis);
  if (indices.shape() != shape) {
    fail(ErrorKind::kShape, "Indices of dim ", indices.shape(), " do not fit an array of dim ",
         x.shape(), " along axis ", axis, ".");
  }
  return gather(x, indices, axis, shape[axis], true, shape);
}

}  // namespace mx
