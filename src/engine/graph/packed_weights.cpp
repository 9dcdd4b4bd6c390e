#include "graph/packed_weights.h"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace mx {

struct PackedWeights::Copy {
  NDArray weights;
  std::string layout;
  NDArray memory;
  /// Programs on several threads may find the copy out of date at once.
  std::mutex packing;
  std::optional<uint64_t> writes_seen;
};

std::shared_ptr<PackedWeights::Copy> PackedWeights::find_or_allocate(const Kernel& kernel,
                                                                     const NDArray& weights) {
  static std::mutex mutex;
  static std::vector<std::weak_ptr<Copy>> shared;

  std::string layout = kernel.packed_layout();
  if (!layout.empty()) {
    const std::lock_guard lock(mutex);
    const auto is_gone = [](const std::weak_ptr<Copy>& copy) { return copy.expired(); };
    shared.erase(std::remove_if(shared.begin(), shared.end(), is_gone), shared.end());
    for (const std::weak_ptr<Copy>& each : shared) {
      std::shared_ptr<Copy> copy = each.lock();
      if (copy && copy->weights.shares_memory_with(weights) && copy->layout == layout &&
          copy->weights.address_to_read() == weights.address_to_read()) {
        return copy;
      }
    }
  }
  // Outside the lock, since an allocation may collect garbage.
  const NDArray memory = NDArray::empty({static_cast<int64_t>(kernel.packed_bytes())},
                                        weights.context(), DType::kUint8);
  auto copy = std::make_shared<Copy>();
  copy->weights = weights;
  copy->layout = std::move(layout);
  copy->memory = memory;
  if (!copy->layout.empty()) {
    const std::lock_guard lock(mutex);
    shared.push_back(copy);
  }
  return copy;
}

Address PackedWeights::update(Kernel& kernel, const NDArray& weights) {
  if (!copy_) copy_ = find_or_allocate(kernel, weights);
  const NDArray& memory = copy_->memory;
  const uint64_t writes = weights.write_count();
  const std::lock_guard lock(copy_->packing);
  if (writes != copy_->writes_seen) {
    weights.device().execute([&] { kernel.pack(weights.address_to_read(), memory.address()); });
    copy_->writes_seen = writes;
  }
  return memory.address_to_read();
}

size_t PackedWeights::bytes() const { return copy_ ? copy_->memory.bytes() : 0; }

}  // namespace mx
