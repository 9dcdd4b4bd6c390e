#pragma once

#include <memory>

#include "backend/gpu/cuda/queue.h"
#include "backend/gpu/runtime.h"

namespace mx::gpu::cuda {

/// Matrix products by cuBLAS, which starts when the first is prepared.
class Products {
 public:
  Products(const Cublas& cublas, const Queue& queue, bool uses_tf32)
      : cublas_(cublas), queue_(queue), uses_tf32_(uses_tf32) {}

  std::unique_ptr<Kernel> prepare(const Gemm& gemm);

 private:
  void start();

  const Cublas& cublas_;
  const Queue& queue_;
  bool uses_tf32_;
  cublasHandle_t handle_ = nullptr;
  void* workspace_ = nullptr;
  bool is_started_ = false;
};

}  // namespace mx::gpu::cuda
