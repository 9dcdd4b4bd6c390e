#include "backend/cpu/blas.h"

#include "base/error.h"
#include "runtime/openblas.h"

#ifdef MXNET_USE_CBLAS
#ifdef MXNET_USE_ACCELERATE
#include <Accelerate/Accelerate.h>
#else
#include <cblas.h>
#endif
#include <unistd.h>
#endif

namespace mx::cpu::blas {

#ifdef MXNET_USE_CBLAS

namespace {

const auto kLoadingProcess = getpid();

template <class T>
auto orientation(const Matrix<T>& matrix) {
  return matrix.transposed ? CblasTrans : CblasNoTrans;
}

}  // namespace

bool is_usable() { return getpid() == kLoadingProcess && !openblas::memory_is_limited(); }

void multiply(const DenseMatrix& a, const DenseMatrix& b, float* c, int64_t m, int64_t n, int64_t k,
              bool accumulate) {
  const auto lock = openblas::lock_if_sequential();
  cblas_sgemm(CblasRowMajor, orientation(a), orientation(b), static_cast<int>(m),
              static_cast<int>(n), static_cast<int>(k), 1.0f, a.data, static_cast<int>(a.stride),
              b.data, static_cast<int>(b.stride), accumulate ? 1.0f : 0.0f, c, static_cast<int>(n));
}

void multiply(const Matrix<double>& a, const Matrix<double>& b, double* c, int64_t c_stride,
              int64_t m, int64_t n, int64_t k) {
  const auto lock = openblas::lock_if_sequential();
  cblas_dgemm(CblasRowMajor, orientation(a), orientation(b), static_cast<int>(m),
              static_cast<int>(n), static_cast<int>(k), 1.0, a.data, static_cast<int>(a.stride),
              b.data, static_cast<int>(b.stride), 0.0, c, static_cast<int>(c_stride));
}

#else

bool is_usable() { return false; }

void multiply(const DenseMatrix& /*a*/, const DenseMatrix& /*b*/, float* /*c*/, int64_t /*m*/,
              int64_t /*n*/, int64_t /*k*/, bool /*accumulate*/) {
  ensure(false, "only a build with a BLAS calls it");
}

void multiply(const Matrix<double>& /*a*/, const Matrix<double>& /*b*/, double* /*c*/,
              int64_t /*c_stride*/, int64_t /*m*/, int64_t /*n*/, int64_t /*k*/) {
  ensure(false, "only a build with a BLAS calls it");
}

#endif

}  // namespace mx::cpu::blas
