#include "backend/cpu/blas.h"

#include "base/error.h"

#ifdef MXNET_USE_CBLAS
#ifdef MXNET_USE_ACCELERATE
#include <Accelerate/Accelerate.h>
#else
#include <cblas.h>
#endif
#ifndef _WIN32
#include <sys/resource.h>
#endif
#include <unistd.h>

#include <mutex>
#endif

namespace mx::cpu::blas {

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

#else

void run_single_threaded(FunctionRef<void()> work) { work(); }

#endif

#ifdef MXNET_USE_CBLAS

namespace {

const auto kLoadingProcess = getpid();

auto orientation(const DenseMatrix& matrix) {
  return matrix.transposed ? CblasTrans : CblasNoTrans;
}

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

}  // namespace

bool is_usable() { return getpid() == kLoadingProcess && !memory_is_limited(); }

void multiply(const DenseMatrix& a, const DenseMatrix& b, float* c, int64_t m, int64_t n, int64_t k,
              bool accumulate) {
#ifdef MXNET_USE_OPENBLAS
  // Built without threads, OpenBLAS may hand one buffer to two callers.
  static std::mutex mutex;
  std::unique_lock<std::mutex> lock(mutex, std::defer_lock);
  if (openblas_get_parallel() == OPENBLAS_SEQUENTIAL) lock.lock();
#endif
  cblas_sgemm(CblasRowMajor, orientation(a), orientation(b), static_cast<int>(m),
              static_cast<int>(n), static_cast<int>(k), 1.0f, a.data, static_cast<int>(a.stride),
              b.data, static_cast<int>(b.stride), accumulate ? 1.0f : 0.0f, c, static_cast<int>(n));
}

#else

bool is_usable() { return false; }

void multiply(const DenseMatrix& /*a*/, const DenseMatrix& /*b*/, float* /*c*/, int64_t /*m*/,
              int64_t /*n*/, int64_t /*k*/, bool /*accumulate*/) {
  ensure(false, "only a build with a BLAS calls it");
}

#endif

}  // namespace mx::cpu::blas
