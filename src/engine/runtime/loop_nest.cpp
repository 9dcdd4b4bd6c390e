#include "runtime/loop_nest.h"

namespace mx {
namespace {

LoopNest collapse(const Shape& extents, const std::vector<Shape>& strides) {
  LoopNest nest{{}, std::vector<Shape>(strides.size())};
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] == 1) continue;
    bool merges = !nest.extents.empty();
    for (size_t i = 0; merges && i < strides.size(); ++i) {
      merges = nest.strides[i].back() == strides[i][axis] * extents[axis];
    }
    if (!merges) {
      nest.extents.push_back(1);
      for (Shape& operand : nest.strides) operand.push_back(0);
    }
    nest.extents.back() *= extents[axis];
    for (size_t i = 0; i < strides.size(); ++i) nest.strides[i].back() = strides[i][axis];
  }
  if (nest.extents.empty()) return {{1}, std::vector<Shape>(strides.size(), Shape{1})};
  return nest;
}

}  // namespace

LoopNest map_loops(const KernelSpec& spec) {
  const Shape& extents = spec.outputs.front().shape;
  std::vector<Shape> strides;
  for (const TensorType& input : spec.inputs) {
    Shape shape = input.shape;
    shape.insert(shape.begin(), extents.size() - shape.size(), 1);
    Shape& operand = strides.emplace_back(dense_strides(shape));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) operand[axis] = 0;
    }
  }
  return collapse(extents, strides);
}

LoopNest piece_loops(const Rearrange::Piece& piece) {
  return collapse(piece.extents, {piece.from.strides, piece.to.strides});
}

bool needs_zeroing(const KernelSpec& spec, int output) {
  int64_t written = 0;
  for (const Rearrange::Piece& piece : std::get<Rearrange>(spec.primitive).pieces) {
    if (piece.to.operand == output) written += element_count(piece.extents);
  }
  return written < element_count(spec.outputs[output].shape);
}

}  // namespace mx
