#include <type_traits>

#include "cuda/stand_in/machine.h"

namespace mx::gpu::cuda {
namespace {

/// An element of uint16_t is a bfloat16.
template <class Element>
auto value_of(Element element) {
  if constexpr (std::is_same_v<Element, uint16_t>) {
    return from_bfloat16(element);
  } else {
    return element;
  }
}

/// Column-major, with the checks on leading dimensions that cuBLAS documents.
template <class Real, class Factor = Real, class Result = Real>
cublasStatus_t strided_gemm(cublasHandle_t /*handle*/, cublasOperation_t op_a,
                            cublasOperation_t op_b, int m, int n, int k, const Real* alpha,
                            const Factor* a, int lda, long long step_a, const Factor* b, int ldb,
                            long long step_b, const Real* beta, Result* c, int ldc,
                            long long step_c, int batch) {
  const bool plain_a = op_a == CUBLAS_OP_N;
  const bool plain_b = op_b == CUBLAS_OP_N;
  if (lda < (plain_a ? m : k) || ldb < (plain_b ? k : n) || ldc < m) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  Machine& machine = Machine::get();
  if (machine.capture && !machine.has_blas_workspace) return CUBLAS_STATUS_EXECUTION_FAILED;
  const bool uses_tf32 =
      std::is_same_v<Factor, float> && machine.math_mode == CUBLAS_TF32_TENSOR_OP_MATH;
  machine.enqueue(machine.blas_stream, [=, scale = *alpha, keep = *beta] {
    const auto require = [&](const auto* start, int64_t rows, int64_t columns, int64_t leading,
                             int64_t step) {
      const int64_t count = (batch - 1) * step + (columns - 1) * leading + rows;
      Machine::get().require_memory(start, count * sizeof *start);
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
        const Real left = value_of(a[matrix * step_a + (plain_a ? i + p * lda : p + i * lda)]);
        const Real right = value_of(b[matrix * step_b + (plain_b ? p + j * ldb : j + p * ldb)]);
        total += uses_tf32 ? double{to_tf32(static_cast<float>(left))} *
                                 to_tf32(static_cast<float>(right))
                           : double{left} * right;
      }
      Result& out = c[matrix * step_c + i + j * ldc];
      const Real sum = scale * static_cast<Real>(total) + (keep == 0 ? 0 : keep * value_of(out));
      if constexpr (std::is_same_v<Result, uint16_t>) {
        out = to_bfloat16(sum);
      } else {
        out = sum;
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

/// Only the combinations of types that cuBLAS documents for bfloat16.
cublasStatus_t typed_gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                          int64_t m, int64_t n, int64_t k, const void* alpha, const void* a,
                          cudaDataType a_type, int64_t lda, long long step_a, const void* b,
                          cudaDataType b_type, int64_t ldb, long long step_b, const void* beta,
                          void* c, cudaDataType c_type, int64_t ldc, long long step_c,
                          int64_t batch, cublasComputeType_t compute, cublasGemmAlgo_t /*algo*/) {
  if (a_type != CUDA_R_16BF || b_type != CUDA_R_16BF || compute != CUBLAS_COMPUTE_32F ||
      (c_type != CUDA_R_16BF && c_type != CUDA_R_32F)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const auto narrow = [](int64_t value) { return static_cast<int>(value); };
  const auto into = [&](auto* result) {
    return strided_gemm(handle, op_a, op_b, narrow(m), narrow(n), narrow(k),
                        static_cast<const float*>(alpha), static_cast<const uint16_t*>(a),
                        narrow(lda), step_a, static_cast<const uint16_t*>(b), narrow(ldb), step_b,
                        static_cast<const float*>(beta), result, narrow(ldc), step_c,
                        narrow(batch));
  };
  return c_type == CUDA_R_32F ? into(static_cast<float*>(c)) : into(static_cast<uint16_t*>(c));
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
  blas.cublasGemmStridedBatchedEx_64 = typed_gemm;
  blas.cublasSgemm = [](cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                        int m, int n, int k, const float* alpha, const float* a, int lda,
                        const float* b, int ldb, const float* beta, float* c, int ldc) {
    return strided_gemm(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0,
                        1);
  };
  return blas;
}

}  // namespace mx::gpu::cuda
