#include "cuda/stand_in.h"

namespace mx::gpu::cuda {
namespace {

/// Column-major, with the checks on leading dimensions that cuBLAS documents.
cublasStatus_t strided_gemm(cublasHandle_t /*handle*/, cublasOperation_t op_a,
                            cublasOperation_t op_b, int m, int n, int k, const float* alpha,
                            const float* a, int lda, long long step_a, const float* b, int ldb,
                            long long step_b, const float* beta, float* c, int ldc,
                            long long step_c, int batch) {
  const bool plain_a = op_a == CUBLAS_OP_N;
  const bool plain_b = op_b == CUBLAS_OP_N;
  if (lda < (plain_a ? m : k) || ldb < (plain_b ? k : n) || ldc < m) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  StandIn& machine = StandIn::get();
  if (machine.capture && !machine.has_blas_workspace) return CUBLAS_STATUS_EXECUTION_FAILED;
  machine.enqueue(machine.blas_stream, [=, scale = *alpha, keep = *beta] {
    for (int64_t cell = 0; cell < int64_t{batch} * m * n; ++cell) {
      const int64_t i = cell % m;
      const int64_t j = cell / m % n;
      const int64_t matrix = cell / m / n;
      double total = 0;
      for (int64_t p = 0; p < k; ++p) {
        total += double{a[matrix * step_a + (plain_a ? i + p * lda : p + i * lda)]} *
                 b[matrix * step_b + (plain_b ? p + j * ldb : j + p * ldb)];
      }
      float& out = c[matrix * step_c + i + j * ldc];
      out = scale * static_cast<float>(total) + (keep == 0 ? 0 : keep * out);
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

Cublas stand_in_cublas() {
  Cublas blas = real_api().cublas;
  blas.cublasCreate = [](cublasHandle_t* handle) {
    *handle = reinterpret_cast<cublasHandle_t>(&StandIn::get());
    return CUBLAS_STATUS_SUCCESS;
  };
  blas.cublasSetStream = [](cublasHandle_t, cudaStream_t stream) {
    StandIn::get().blas_stream = stream;
    StandIn::get().has_blas_workspace = false;
    return CUBLAS_STATUS_SUCCESS;
  };
  blas.cublasSetWorkspace = [](cublasHandle_t, void* workspace, size_t bytes) {
    StandIn::get().has_blas_workspace = StandIn::get().buffers.at(workspace) >= bytes;
    return CUBLAS_STATUS_SUCCESS;
  };
  blas.cublasSetMathMode = [](cublasHandle_t, cublasMath_t mode) {
    StandIn::get().math_mode = mode;
    return CUBLAS_STATUS_SUCCESS;
  };
  blas.cublasSgemmStridedBatched = strided_gemm;
  blas.cublasSgemm = [](cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                        int m, int n, int k, const float* alpha, const float* a, int lda,
                        const float* b, int ldb, const float* beta, float* c, int ldc) {
    return strided_gemm(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0,
                        1);
  };
  return blas;
}

}  // namespace mx::gpu::cuda
