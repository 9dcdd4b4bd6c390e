#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

namespace mx {

class Device;

struct MemoryStats {
  size_t live = 0;
  size_t cached = 0;
  /// The most that was ever live.
  size_t peak = 0;
  /// Blocks handed out so far, from the cache or not.
  uint64_t allocations = 0;
};

/// A device's caching allocator. Reusing a block at once is safe because the queue is in order.
///
/// The host's collector cannot see this memory, so the pool asks for a collection as it grows.
class MemoryPool {
 public:
  struct Block {
    void* buffer = nullptr;
    size_t bytes = 0;
  };

  explicit MemoryPool(Device& device) : device_(device) {}

  /// On failure it collects, empties the cache and retries, and only then throws.
  Block acquire(size_t bytes);
  void release(Block block) noexcept;

  /// Gives cached blocks back to the device.
  void trim();
  MemoryStats stats() const;

 private:
  void collect_if_grown(size_t incoming);
  void* take_cached(size_t bytes);
  void* allocate(size_t bytes);

  Device& device_;
  mutable std::mutex mutex_;
  std::map<size_t, std::vector<void*>> cache_;
  MemoryStats stats_;
  /// The least that has been live since the last collection, and since the last full one.
  size_t floor_ = 0;
  size_t full_floor_ = 0;
};

}  // namespace mx
