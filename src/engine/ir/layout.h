#pragma once

#include "ir/builder.h"

// The layout rewrite. A convolution hands back its channels-last result through a transpose. Work
// that does not care about layout is moved before that transpose, so the next convolution's own
// transpose cancels it, and an unused transpose is never run.

namespace mx {

/// Whether x is a channels-last value transposed to channels-first, and the rewrite is on.
bool hides_channels_last(Tensor x);

/// Whether work on these operands, with a result of `rank` axes, needs no more transposes
/// channels-last than as written.
bool prefers_channels_last(const Tensors& operands, int rank);

/// An operand with fewer than `rank` axes first gets leading extents of 1.
Tensor to_channels_last(Tensor x, int rank);
Tensor to_channels_first(Tensor x);

}  // namespace mx
