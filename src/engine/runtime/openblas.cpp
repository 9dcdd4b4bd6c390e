#include "runtime/openblas.h"

#ifdef MXNET_USE_OPENBLAS
#include <cblas.h>
#endif
#ifndef _WIN32
#include <sys/resource.h>
#endif

#include "base/aligned_memory.h"
#include "base/error.h"

namespace mx::openblas {

bool memory_is_limited() {
#ifdef _WIN32
  return false;
#else
  const auto is_limited = [](auto resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  };
  return is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA);
#endif
}

void require_room_for_buffer() {
  if (!memory_is_limited()) return;
  // The buffer has 128 MiB on x86-64, and less on Arm.
  constexpr size_t kBufferBytes = size_t{130} << 20;
  void* trial = allocate_aligned(kBufferBytes);
  if (trial == nullptr) {
    fail(ErrorKind::kMemory, "Out of memory: OpenBLAS needs ", kBufferBytes,
         " bytes to work in, and the limit on this process leaves less.");
  }
  release_aligned(trial);
}

#ifdef MXNET_USE_OPENBLAS

void run_single_threaded(FunctionRef<void()> work) {
  // The setting is the process's, so the first caller in changes it and the last out restores it.
  static std::mutex mutex;
  static int callers = 0;
  static int threads = 1;
  struct Caller {
    Caller() {
      const std::lock_guard lock(mutex);
      if (callers++ > 0) return;
      threads = openblas_get_num_threads();
      if (threads != 1) openblas_set_num_threads(1);
    }
    ~Caller() {
      const std::lock_guard lock(mutex);
      if (--callers == 0 && threads != 1) openblas_set_num_threads(threads);
    }
  } const caller;
  work();
}

std::unique_lock<std::mutex> lock_if_sequential() {
  static std::mutex mutex;
  std::unique_lock lock(mutex, std::defer_lock);
  if (openblas_get_parallel() == OPENBLAS_SEQUENTIAL) lock.lock();
  return lock;
}

// Its table of buffers has at least 50 places, and some versions end the process when it is full.
int max_callers() { return memory_is_limited() ? 1 : 16; }

#else

void run_single_threaded(FunctionRef<void()> work) { work(); }
std::unique_lock<std::mutex> lock_if_sequential() { return {}; }
// Another library may have threads of its own, or no locks.
int max_callers() { return 1; }

#endif

}  // namespace mx::openblas
