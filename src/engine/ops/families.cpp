#include "ops/registry.h"

namespace mx {

// One function for each file of operators.
void declare_activations(Registry& ops);
void declare_adaptive_updates(Registry& ops);
void declare_attention(Registry& ops);
void declare_repeating(Registry& ops);
void declare_broadcasts(Registry& ops);
void declare_discrete_sampling(Registry& ops);
void declare_constants(Registry& ops);
void declare_convolution(Registry& ops);
void declare_coordinates(Registry& ops);
void declare_copies(Registry& ops);
void declare_ctc_loss(Registry& ops);
void declare_dimensions(Registry& ops);
void declare_densities(Registry& ops);
void declare_dropout(Registry& ops);
void declare_elementwise(Registry& ops);
void declare_embedding(Registry& ops);
void declare_generic_arithmetic(Registry& ops);
void declare_generic_matrices(Registry& ops);
void declare_generic_subscripts(Registry& ops);
void declare_joining(Registry& ops);
void declare_linalg_factorizations(Registry& ops);
void declare_linalg_triangles(Registry& ops);
void declare_linalg_products(Registry& ops);
void declare_regression_losses(Registry& ops);
void declare_matrices(Registry& ops);
void declare_batch_normalization(Registry& ops);
void declare_patches(Registry& ops);
void declare_penalties(Registry& ops);
void declare_sorting(Registry& ops);
void declare_indexing(Registry& ops);
void declare_pooling(Registry& ops);
void declare_dense(Registry& ops);
void declare_ranges(Registry& ops);
void declare_recurrent(Registry& ops);
void declare_reductions(Registry& ops);
void declare_reshaping(Registry& ops);
void declare_resizing(Registry& ops);
void declare_sample_normalization(Registry& ops);
void declare_distributions(Registry& ops);
void declare_sequences(Registry& ops);
void declare_slicing(Registry& ops);
void declare_softmax(Registry& ops);
void declare_softmax_output(Registry& ops);
void declare_warping(Registry& ops);
void declare_sgd_updates(Registry& ops);

void declare_operators(Registry& ops) {
  declare_activations(ops);
  declare_adaptive_updates(ops);
  declare_attention(ops);
  declare_repeating(ops);
  declare_broadcasts(ops);
  declare_discrete_sampling(ops);
  declare_constants(ops);
  declare_convolution(ops);
  declare_coordinates(ops);
  declare_copies(ops);
  declare_ctc_loss(ops);
  declare_dimensions(ops);
  declare_densities(ops);
  declare_dropout(ops);
  declare_elementwise(ops);
  declare_embedding(ops);
  declare_generic_arithmetic(ops);
  declare_generic_matrices(ops);
  declare_generic_subscripts(ops);
  declare_joining(ops);
  declare_linalg_factorizations(ops);
  declare_linalg_triangles(ops);
  declare_linalg_products(ops);
  declare_regression_losses(ops);
  declare_matrices(ops);
  declare_batch_normalization(ops);
  declare_patches(ops);
  declare_penalties(ops);
  declare_sorting(ops);
  declare_indexing(ops);
  declare_pooling(ops);
  declare_dense(ops);
  declare_ranges(ops);
  declare_recurrent(ops);
  declare_reductions(ops);
  declare_reshaping(ops);
  declare_resizing(ops);
  declare_sample_normalization(ops);
  declare_distributions(ops);
  declare_sequences(ops);
  declare_slicing(ops);
  declare_softmax(ops);
  declare_softmax_output(ops);
  declare_warping(ops);
  declare_sgd_updates(ops);
}

}  // namespace mx
