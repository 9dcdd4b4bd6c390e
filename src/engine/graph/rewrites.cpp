#include "graph/rewrites.h"

#include <utility>

#include "graph/legalize.h"
#include "graph/stores.h"

namespace mx {

Computation rewritten(Builder& builder, Device& device) {
  const Rewrites& rewrites = builder.rewrites();
  prune(builder.computation());
  legalize(builder, device);
  Computation computation = std::move(builder.computation());
  size_reserves(computation, device);
  if (computation.precision == Precision::kInt8) quantize_products(computation);
  if (rewrites.epilogue && device.fuses_epilogues()) fuse_epilogues(computation);
  const bool merges = rewrites.launches && device.merges_launches();
  if (merges) order_weights(computation);
  if (rewrites.fusion) fuse_maps(computation);
  if (computation.precision == Precision::kBfloat16) {
    // After fusion, so that only what reaches memory is rounded. Its casts are then fused too.
    mix_precision(computation);
    if (rewrites.fusion) fuse_maps(computation);
  }
  if (merges) {
    if (rewrites.in_place) accumulate_gradients(computation);
    merge_statistics(computation);
    merge_pooling(computation);
    keep_signs(computation);
  }
  if (rewrites.strips && device.runs_strips()) merge_strips(computation, rewrites);
  resolve_stores(computation);
  if (merges) merge_weight_work(computation);
  if (rewrites.in_place) work_in_new_arrays(computation);
  return computation;
}

}  // namespace mx
