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

/// How a device's memory may be handed out. Sizes are in bytes.
struct MemoryRules {
  size_t largest_buffer = SIZE_MAX;
  /// A program's arena is cut into buffers of at most this size. A larger value gets its own.
  size_t largest_arena_buffer = SIZE_MAX;
  /// Otherwise each block has the exact size asked for and is freed at once, so that a memory
  /// checker sees every access past its end or its life.
  bool caches_blocks = true;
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

  MemoryPool(Device& device, const MemoryRules& rules) : device_(device), rules_(rules) {}

  const MemoryRules& rules() const { return rules_; }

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
  MemoryRules rules_;
  mutable std::mutex mutex_;
  std::map<size_t, std::vector<void*>> cache_;
  MemoryStats stats_;
  /// The least that has been live since the last collection, and since the last full one.
  size_t floor_ = 0;
  size_t full_floor_ = 0;
};

}  // namespace mx
