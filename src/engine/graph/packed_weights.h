#pragma once

#include <cstddef>
#include <memory>

#include "runtime/ndarray.h"

namespace mx {

/// A kernel's copy of weights that rarely change. Kernels of one Kernel::packed_layout() share it,
/// so a model that meets many shapes of batch is packed once.
class PackedWeights {
 public:
  /// Packs `weights`, unless nothing has written to them since the last time. They are the same
  /// array in each call.
  Address update(Kernel& kernel, const NDArray& weights);

  size_t bytes() const;

 private:
  struct Copy;
  static std::shared_ptr<Copy> find_or_allocate(const Kernel& kernel, const NDArray& weights);

  std::shared_ptr<Copy> copy_;
};

}  // namespace mx
