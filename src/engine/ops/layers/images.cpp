#include "ops/layers/images.h"

#include "base/error.h"

namespace mx {

void require_images(const char* input, const Shape& shape) {
  if (shape.size() == 4) return;
  fail(ErrorKind::kShape, "`", input, "` has dim ", shape,
       ", but needs width x height x channels x samples.");
}

Tensor positions_along(Builder& builder, int64_t length, int axis, int rank, DType like) {
  Shape shape(rank, 1);
  shape[axis] = length;
  return reshape(iota(builder, length, like), shape);
}

Tensor pad_with(double value, Tensor x, const Shape& before, const Shape& after) {
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] += before[axis] + after[axis];
  if (element_count(shape) == x.size()) return x;
  if (value != 0) {
    return assign_slice(constant(x.builder(), value, shape, x.dtype()), x, before,
                        Shape(x.rank(), 1));
  }
  // One pass, since Rearrange zeroes what it does not copy.
  Rearrange::View inside{0, 0, dense_strides(shape)};
  for (int axis = 0; axis < x.rank(); ++axis) inside.offset += before[axis] * inside.strides[axis];
  const Rearrange copy{{{x.shape(), {0, 0, dense_strides(x.shape())}, inside}}};
  return x.builder().emit(copy, {x}, {{shape, x.dtype()}})[0];
}

Tensor pad_channels_last(Tensor images, const Shape& pad) {
  Shape widths(images.rank(), 0);
  for (size_t axis = 0; axis < pad.size(); ++axis) widths[axis + 1] = pad[axis];
  return pad_with(0, images, widths, widths);
}

Tensor sum_into_pixels(Tensor values, Tensor indices, const Shape& result) {
  const Axis pixels{result[0], result[1], element_count(result) / (result[0] * result[1])};
  ensure(values.size() == element_count({pixels.outer, indices.size(), pixels.inner}),
         "each index must have its values");
  const ScatterAdd scatter{{pixels, indices.size(), false}};
  return values.builder().emit_computed(scatter, {values, as_indices(indices)}, result);
}

}  // namespace mx
