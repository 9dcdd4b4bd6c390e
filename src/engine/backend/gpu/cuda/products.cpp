#include "backend/gpu/cuda/products.h"

#include <algorithm>
#include <limits>

#include "base/error.h"

namespace mx::gpu::cuda {
namespace {

/// What NVIDIA advises for Hopper, and more than earlier cards need.
constexpr size_t kWorkspaceBytes = size_t{32} << 20;

int narrow(int64_t value) { return static_cast<int>(value); }
cublasOperation_t operation(bool is_transposed) {
  return is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/// cuBLAS is column-major, so it sees each of our matrices transposed. It is asked for
/// c' = op(b)' op(a)', which swaps the operands and needs no copy.
class Product final : public Kernel {
 public:
  Product(const Cublas& cublas, cublasHandle_t handle, const Gemm& gemm)
      : cublas_(cublas), handle_(handle), gemm_(gemm) {}

  void run(const KernelArgs& args) override {
    const Gemm& g = gemm_;
    if (g.dtype == DType::kFloat64) {
      return run_batch<double>(args, cublas_.cublasDgemmStridedBatched,
                               "cublasDgemmStridedBatched");
    }
    if (g.dtype == DType::kBfloat16) return run_bfloat16(args);
    if (g.batch > 1) {
      return run_batch<float>(args, cublas_.cublasSgemmStridedBatched, "cublasSgemmStridedBatched");
    }
    const float alpha = 1;
    const float beta = g.accumulates ? 1 : 0;
    cublas_.check(cublas_.cublasSgemm(handle_, operation(g.transpose_b), operation(g.transpose_a),
                                      narrow(g.n), narrow(g.m), narrow(g.k), &alpha,
                                      pointer_to<float>(args.inputs[1]), narrow(g.b.row),
                                      pointer_to<float>(args.inputs[0]), narrow(g.a.row), &beta,
                                      pointer_to<float>(args.outputs[0]), narrow(g.c.row)),
                  "cublasSgemm");
  }

 private:
  // The form with 64-bit extents, since the header overloads the other one's name.
  void run_bfloat16(const KernelArgs& args) const {
    const Gemm& g = gemm_;
    const float alpha = 1;
    const float beta = g.accumulates ? 1 : 0;
    cublas_.check(cublas_.cublasGemmStridedBatchedEx_64(
                      handle_, operation(g.transpose_b), operation(g.transpose_a), g.n, g.m, g.k,
                      &alpha, pointer_to<char>(args.inputs[1]), CUDA_R_16BF, g.b.row, g.b.matrix,
                      pointer_to<char>(args.inputs[0]), CUDA_R_16BF, g.a.row, g.a.matrix, &beta,
                      pointer_to<char>(args.outputs[0]), g.widens ? CUDA_R_32F : CUDA_R_16BF,
                      g.c.row, g.c.matrix, g.batch, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
                  "cublasGemmStridedBatchedEx");
  }

  template <class Real, class Routine>
  void run_batch(const KernelArgs& args, Routine routine, const char* name) const {
    const Gemm& g = gemm_;
    const Real alpha = 1;
    const Real beta = g.accumulates ? 1 : 0;
    cublas_.check(
        routine(handle_, operation(g.transpose_b), operation(g.transpose_a), narrow(g.n),
                narrow(g.m), narrow(g.k), &alpha, pointer_to<Real>(args.inputs[1]), narrow(g.b.row),
                g.b.matrix, pointer_to<Real>(args.inputs[0]), narrow(g.a.row), g.a.matrix, &beta,
                pointer_to<Real>(args.outputs[0]), narrow(g.c.row), g.c.matrix, narrow(g.batch)),
        name);
  }

  const Cublas& cublas_;
  cublasHandle_t handle_;
  Gemm gemm_;
};

}  // namespace

std::unique_ptr<Kernel> Products::prepare(const Gemm& gemm) {
  const int64_t longest =
      std::max({gemm.batch, gemm.m, gemm.n, gemm.k, gemm.a.row, gemm.b.row, gemm.c.row});
  if (longest > std::numeric_limits<int>::max()) {
    fail(ErrorKind::kUnsupported, "A matrix with an extent of ", longest,
         " is too large for cuBLAS.");
  }
  if (!is_started_) start();
  return std::make_unique<Product>(cublas_, handle_, gemm);
}

void Products::start() {
  if (handle_ == nullptr) {
    cublasHandle_t handle = nullptr;
    cublas_.check(cublas_.cublasCreate(&handle), "cublasCreate");
    handle_ = handle;
  }
  // Without a workspace of ours, cuBLAS would put allocations into every captured graph.
  if (workspace_ == nullptr) workspace_ = queue_.allocate(kWorkspaceBytes);
  if (workspace_ == nullptr) cublas_.check(CUBLAS_STATUS_ALLOC_FAILED, "starting cuBLAS");
  // In this order, since setting the stream resets the workspace.
  cublas_.check(cublas_.cublasSetStream(handle_, queue_.stream()), "cublasSetStream");
  cublas_.check(cublas_.cublasSetWorkspace(handle_, workspace_, kWorkspaceBytes),
                "cublasSetWorkspace");
  cublas_.check(cublas_.cublasSetMathMode(
                    handle_, uses_tf32_ ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH),
                "cublasSetMathMode");
  is_started_ = true;
}

}  // namespace mx::gpu::cuda
