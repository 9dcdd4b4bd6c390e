#include "runtime/memory_pool.h"

#include <algorithm>
#include <new>

#include "base/error.h"
#include "base/host.h"
#include "runtime/device.h"

namespace mx {
namespace {

constexpr size_t kMebibyte = size_t{1} << 20;
/// Growth that triggers a minor collection, and survivors of those that trigger a full one. A full
/// collection costs about sixty minor ones. R frees those survivors in every 21st minor collection
/// at no extra cost, so the second limit leaves room to wait for that.
constexpr size_t kMinorGrowth = 256 * kMebibyte;
constexpr size_t kFullGrowth = 1024 * kMebibyte;
constexpr size_t kCacheAllowance = 512 * kMebibyte;

/// Eight sizes to each power of two, so that near sizes share blocks and waste at most an eighth.
size_t size_class(size_t bytes) {
  size_t step = 256;
  while (step * 16 <= bytes) step *= 2;
  return std::max<size_t>((bytes + step - 1) / step, 1) * step;
}

}  // namespace

MemoryPool::Block MemoryPool::acquire(size_t bytes) {
  if (bytes > rules_.largest_buffer) {
    fail(ErrorKind::kMemory, "Out of memory: an array of ", bytes, " bytes is larger than the ",
         rules_.largest_buffer, " that this device allows for one. Use a smaller array or batch.");
  }
  Block block{nullptr,
              rules_.caches_blocks ? std::min(size_class(bytes), rules_.largest_buffer) : bytes};
  collect_if_grown(block.bytes);
  block.buffer = take_cached(block.bytes);
  if (!block.buffer) block.buffer = allocate(block.bytes);
  if (!block.buffer) {
    fail(ErrorKind::kMemory, "Out of memory: could not allocate ", bytes, " bytes, with ",
         stats().live, " bytes in use. Use a smaller array or batch, or free other arrays.");
  }
  const std::lock_guard lock(mutex_);
  stats_.live += block.bytes;
  stats_.peak = std::max(stats_.peak, stats_.live);
  ++stats_.allocations;
  return block;
}

void MemoryPool::release(Block block) noexcept {
  const std::lock_guard lock(mutex_);
  stats_.live -= block.bytes;
  floor_ = std::min(floor_, stats_.live);
  full_floor_ = std::min(full_floor_, stats_.live);
  if (!rules_.caches_blocks) return device_.release(block.buffer);
  try {
    cache_[block.bytes].push_back(block.buffer);
    stats_.cached += block.bytes;
  } catch (const std::bad_alloc&) {
    device_.release(block.buffer);
  }
}

void MemoryPool::trim() {
  const std::lock_guard lock(mutex_);
  for (const auto& [bytes, buffers] : cache_) {
    for (void* buffer : buffers) device_.release(buffer);
  }
  cache_.clear();
  stats_.cached = 0;
}

MemoryStats MemoryPool::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

void MemoryPool::collect_if_grown(size_t incoming) {
  // A collection releases blocks, so it runs without the lock. Those releases lower the floor.
  std::unique_lock lock(mutex_);
  if (stats_.live == floor_ || stats_.live + incoming < floor_ + std::max(kMinorGrowth, floor_ / 2))
    return;
  floor_ = stats_.live;
  lock.unlock();
  host::collect_garbage(false);

  lock.lock();
  if (stats_.live < full_floor_ + std::max(kFullGrowth, full_floor_ / 2)) return;
  full_floor_ = stats_.live;
  lock.unlock();
  host::collect_garbage(true);
}

void* MemoryPool::take_cached(size_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto found = cache_.find(bytes);
  if (found == cache_.end() || found->second.empty()) return nullptr;
  void* buffer = found->second.back();
  found->second.pop_back();
  stats_.cached -= bytes;
  return buffer;
}

void* MemoryPool::allocate(size_t bytes) {
  // A large cache that misses holds sizes that the program has moved on from.
  const MemoryStats now = stats();
  if (now.cached > std::max(kCacheAllowance, now.live)) trim();
  if (void* buffer = device_.allocate(bytes)) return buffer;
  host::collect_garbage(true);
  trim();
  return device_.allocate(bytes);
}

}  // namespace mx
