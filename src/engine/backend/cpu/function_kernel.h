#pragma once

#include <memory>
#include <utility>

#include "runtime/device.h"

namespace mx::cpu {

/// A kernel with no workspace that calls body(args). The body captures what was prepared.
template <class Body>
std::unique_ptr<Kernel> function_kernel(Body body) {
  class FunctionKernel final : public Kernel {
   public:
    explicit FunctionKernel(Body function) : function_(std::move(function)) {}
    void run(const KernelArgs& args) override { function_(args); }

   private:
    Body function_;
  };
  return std::make_unique<FunctionKernel>(std::move(body));
}

}  // namespace mx::cpu
