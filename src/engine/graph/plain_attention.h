#pragma once

#include "ir/builder.h"

namespace mx {

/// The plain_definition() of either pass. It holds all the scores at once.
Tensors plain_attention(const Attention& op, const Tensors& inputs);

}  // namespace mx
