#include "ir/layout.h"

#include "ir/tensor.h"

namespace mx {

bool hides_channels_last(Tensor x) {
  const Builder::Notes& notes = x.builder().notes(x);
  if (!notes.transposed || x.rank() < 3) return false;
  for (int axis = 2; axis < x.rank(); ++axis) {
    if (notes.permutation[axis] != axis - 1) return false;
  }
  return notes.permutation[0] == 0;
}

bool prefers_channels_last(const Tensors& operands, int rank) {
  int64_t hidden = 0;
  int64_t plain = 0;
  for (const Tensor& operand : operands) {
    (operand.rank() == rank && hides_channels_last(operand) ? hidden : plain) += operand.size();
  }
  return hidden > 0 && hidden >= plain;
}

Tensor to_channels_last(Tensor x, int rank) {
  Shape shape = x.shape();
  shape.insert(shape.begin(), rank - x.rank(), 1);
  return move_axis(reshape(x, shape), 1, rank - 1);
}

Tensor to_channels_first(Tensor x) { return move_axis(x, x.rank() - 1, 1); }

}  // namespace mx
