#pragma once

#include <climits>
#include <memory>

#include "backend/gpu/opencl/api.h"
#include "backend/gpu/runtime.h"

namespace mx::gpu::opencl {

/// Matrix products by CLBlast, on one queue.
class Products {
 public:
  /// CLBlast holds positions in an int, so it reaches only this far into a buffer.
  static constexpr size_t kReachableBytes = sizeof(float) * INT_MAX;

  Products(Runtime& runtime, cl_command_queue queue) : runtime_(runtime), queue_(queue) {}

  std::unique_ptr<Kernel> prepare(const Gemm& gemm);

 private:
  class Product;

  void reserve(size_t bytes);

  Runtime& runtime_;
  cl_command_queue queue_;
  /// Where CLBlast pads large matrices. It takes no offset for it, so a workspace cannot serve.
  void* padded_ = nullptr;
  size_t padded_bytes_ = 0;
};

}  // namespace mx::gpu::opencl
