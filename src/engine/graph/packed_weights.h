#pragma once

#include <cstdint>
#include <optional>

#include "runtime/ndarray.h"

namespace mx {

/// A kernel's own copy of weights that rarely change.
class PackedWeights {
 public:
  /// Packs `weights`, unless nothing has written to them since the last time.
  Address update(Kernel& kernel, const NDArray& weights) {
    if (!memory_) {
      memory_ = NDArray::empty({static_cast<int64_t>(kernel.packed_bytes())}, weights.context(),
                               DType::kUint8);
    }
    const uint64_t writes = weights.write_count();
    if (writes != writes_seen_) {
      weights.device().execute([&] { kernel.pack(weights.address_to_read(), memory_.address()); });
      writes_seen_ = writes;
    }
    return memory_.address_to_read();
  }

  size_t bytes() const { return memory_ ? memory_.bytes() : 0; }

 private:
  NDArray memory_;
  std::optional<uint64_t> writes_seen_;
};

}  // namespace mx
