#pragma once

#include <optional>

#include "graph/symbol.h"

// A layer without inputs, such as `_zeros`, may leave its shape to the layers that use it. So MXNet
// writes the first state of a recurrent network, whose batch size is not known yet.

namespace mx {

/// Nothing, unless the layer leaves some of its shape open. An open extent is then 0, and the shape
/// is empty if even its rank is open.
std::optional<Shape> open_shape(const Node& layer);

/// Whether `shape` is one of those that an open shape stands for.
bool fits_open_shape(const Shape& open, const Shape& shape);

/// The parameters with which an open layer gives this shape.
ParsedParams params_for_shape(const Node& layer, const Shape& shape);

}  // namespace mx
