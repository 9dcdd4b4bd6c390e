#include "ops/families.h"

namespace mx {

void declare_operators(Registry& ops) {
  declare_activations(ops);
  declare_broadcasts(ops);
  declare_constants(ops);
  declare_convolution(ops);
  declare_elementwise(ops);
  declare_indexing(ops);
  declare_joining(ops);
  declare_losses(ops);
  declare_normalization(ops);
  declare_pooling(ops);
  declare_products(ops);
  declare_reductions(ops);
  declare_reshaping(ops);
  declare_sampling(ops);
  declare_slicing(ops);
  declare_softmax(ops);
  declare_softmax_output(ops);
}

}  // namespace mx
