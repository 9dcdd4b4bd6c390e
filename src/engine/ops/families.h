#pragma once

#include "ops/registry.h"

// One function for each file of operators.

namespace mx {

void declare_activations(Registry& ops);
void declare_broadcasts(Registry& ops);
void declare_constants(Registry& ops);
void declare_convolution(Registry& ops);
void declare_elementwise(Registry& ops);
void declare_indexing(Registry& ops);
void declare_joining(Registry& ops);
void declare_losses(Registry& ops);
void declare_normalization(Registry& ops);
void declare_pooling(Registry& ops);
void declare_products(Registry& ops);
void declare_reductions(Registry& ops);
void declare_reshaping(Registry& ops);
void declare_sampling(Registry& ops);
void declare_slicing(Registry& ops);
void declare_softmax(Registry& ops);
void declare_softmax_output(Registry& ops);

}  // namespace mx
