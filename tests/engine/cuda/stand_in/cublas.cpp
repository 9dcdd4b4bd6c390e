#include <type_traits>

#include "cuda/stand_in/machine.h"

namespace mx::gpu::cuda {
namespace {

/// Column-major, with the checks on leading dimensions that cuBLAS documents.
template <class Real>
cublasStatus_t strided_gemm(cublasHandle_t /*handle*/, cublasOperation_t op_a,
                            cublasOperation_t op_b, int m, int n, int k, const Real* alpha,
                            const Real* a, int lda, long long step_a, const Real* b, int ldb,
                            long long step_b, const Real* beta, Real* c, int ldc, long long step_c,
                            int batch) {
  const bool plain_a = op_a == CUBLAS_OP_N;
  const bool plain_b = op_b == CUBLAS_OP_N;
  if (lda < (plain_a ? m : k) || ldb < (plain_b ? k : n) || ldc < m) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  Machine& machine = Machine::get();
  if (machine.capture && !machine.has_blas_workspace) return CUBLAS_STATUS_EXECUTION_FAILED;
  const bool uses_tf32 =
      std::is_same_v<Real, float> && machine.math_mode == CUBLAS_TF32_TENSOR_OP_MATH;
  machine.enqueue(machine.blas_stream, [=, scale = *alpha, keep = *beta] {
    const auto require = [&](const Real* start, int64_t rows, int64_t columns, int64_t leading,
                             int64_t step) {
      const int64_t count = (batch - 1) * step + (columns - 1) * leading + rows;
      Machine::get().require_memory(start, count * sizeof(Real));
    };
    require(a, plain_a ? m : k, plain_a ? k : m, lda, step_a);
    require(b, plain_b ? k : n, plain_b ? n : k, ldb, step_b);
    require(c, m, n, ldc, step_c);
    for (int64_t cell = 0; cell < int64_t{batch} * m * n; ++cell) {
      const int64_t i = cell % m;
      const int64_t j = cell / m % n;
      const int64_t matrix = cell / m / n;
      double total = 0;
      for (int64_t p = 0; p < k; ++p) {
        const Real left = a[matrix * step_a + (plain_a ? i + p * lda : p + i * lda)];
        const Real right = b[matrix * step_b + (plain_b ? p + j * ldb : j + p * ldb)];
        total += uses_tf32 ? double{to_tf32(static_cast<float>(left))} *
                                 to_tf32(static_cast<float>(right))
                           : double{left} * right;
      }
      Real& out = c[matrix * step_c + i + j * ldc];
      out = scale * static_cast<Real>(total) + (keep == 0 ? 0 : keep * out);
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

Cublas stand_in_cublas() {
  Cublas blas;
  blas.cublasGetProperty = [](libraryPropertyType which, int* value) {
    *value = which == MAJOR_VERSION ? Machine::get().toolkit_major : 0;
    return CUBLAS_STATUS_SUCCESS;
  };
  blas.cublasGetStatusName = [](cublasStatus_t) { return "CUBLAS_STATUS_NAME"; };
  blas.cublasCreate = [](cublasHandle_t* handle) {
    *handle = reinterpret_cast<cublasHandle_t>(&Machine::get());
    return CUBLAS_STATUS_SUCCESS;
  };
  blas.cublasSetStream = [](cublasHandle_t, cudaStream_t stream) {
    Machine::get().blas_stream = stream;
    Machine::get().has_blas_workspace = false;
    return CUBLAS_STATUS_SUCCESS;
  };
  blas.cublasSetWorkspace = [](cublasHandle_t, void* workspace, size_t bytes) {
    Machine::get().has_blas_workspace = Machine::get().buffers.at(workspace) >= bytes;
    return CUBLAS_STATUS_SUCCESS;
  };
  blas.cublasSetMathMode = [](cublasHandle_t, cublasMath_t mode) {
    Machine::get().math_mode = mode;
    return CUBLAS_STATUS_SUCCESS;
  };
  blas.cublasSgemmStridedBatched = strided_gemm<float>;
  blas.cublasDgemmStridedBatched = strided_gemm<double>;
  blas.cublasSgemm = [](cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                        int m, int n, int k, const float* alpha, const float* a, int lda,
                        const float* b, int ldb, const float* beta, float* c, int ldc) {
    return strided_gemm(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0,
                        1);
  };
  return blas;
}

}  // namespace mx::gpu::cuda
