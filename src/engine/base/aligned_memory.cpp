#include "base/aligned_memory.h"

#include <cstdlib>

#if defined(_WIN32)
#include <malloc.h>
#elif defined(__linux__)
#include <sys/mman.h>
#endif

namespace mx {

constexpr size_t kCacheLine = 64;

#ifdef _WIN32
void* allocate_aligned(size_t bytes) { return _aligned_malloc(bytes, kCacheLine); }
void release_aligned(void* buffer) { _aligned_free(buffer); }
#else
constexpr size_t kHugePage = size_t{2} << 20;

void* allocate_aligned(size_t bytes) {
  const bool is_big = bytes >= kHugePage;
  void* buffer = nullptr;
  if (posix_memalign(&buffer, is_big ? kHugePage : kCacheLine, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  // Fewer page faults and TLB misses. A refusal costs only speed.
  if (is_big) madvise(buffer, bytes, MADV_HUGEPAGE);
#endif
  return buffer;
}
void release_aligned(void* buffer) { std::free(buffer); }
#endif

}  // namespace mx
