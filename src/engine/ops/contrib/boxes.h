#pragma once

#include <vector>

#include "ir/tensor.h"

// What the operators on bounding boxes share. A box is four numbers along the last axis.

namespace mx {

enum class BoxFormat {
  kCenter,  ///< x, y, width, height
  kCorner,  ///< left, top, right, bottom
};

/// The four numbers of each box. Each keeps the last axis, with an extent of 1.
Tensors box_fields(Tensor boxes, BoxFormat from, BoxFormat to);

/// Both are the fields of corners, and they broadcast. Boxes that do not overlap give 0.
Tensor intersection_over_union(const Tensors& a, const Tensors& b);

/// The corners of anchors, given as centres, that are moved by `offsets` times `scales`. The first
/// two offsets are shares of the size, and the others are logarithms, held to `limit` if that is
/// above 0.
Tensor decode_boxes(Tensor offsets, const Tensors& anchors, const std::vector<double>& scales,
                    double limit = 0);

/// From x [batch, rows, fields], the rows [batch, count, 1] of each sample.
Tensor take_rows(Tensor x, Tensor rows);

/// Greedy::Kind::kSuppress on corners [batch, rows, 4] in order of rank, and groups
/// [batch, rows, 1]. Gives 1 for each box that is kept, in the shape of `groups`.
Tensor suppress(Tensor corners, Tensor groups, double threshold);

}  // namespace mx
