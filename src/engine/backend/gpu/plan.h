#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "backend/gpu/compiler.h"
#include "backend/gpu/kernel_text.h"
#include "backend/gpu/runtime.h"

namespace mx::gpu {

/// A primitive as a list of steps to queue, each compiled and sized in advance.
class Plan : public Kernel {
 public:
  /// No operand has more than `extent` elements.
  Plan(Runtime& runtime, Compiler& compiler, int64_t extent)
      : runtime_(runtime), compiler_(compiler), extent_(extent) {}

  /// Work-groups enough to keep every multiprocessor busy.
  int64_t groups_to_fill() const { return int64_t{8} * runtime_.compute_units(); }

  /// Reserves part of the workspace.
  Operand scratch(size_t bytes);

  void launch_groups(KernelText& kernel, int64_t groups);
  /// With a thread for each of `count` positions, or for each kItems of them.
  void launch_threads(KernelText& kernel, int64_t count);
  void launch_items(KernelText& kernel, int64_t count);

  void zero(Operand target, size_t bytes);
  void multiply(const Gemm& gemm, Operand a, Operand b, Operand c);
  /// Runs a vendor library's kernel of two inputs and one output.
  void call(const std::shared_ptr<Kernel>& product, Operand a, Operand b, Operand c);
  /// Runs a vendor library's kernel on the primitive's own operands.
  void delegate(const std::shared_ptr<Kernel>& kernel);

  Runtime& runtime() const { return runtime_; }

  size_t workspace_bytes() const override { return scratch_bytes_ + product_bytes_; }
  void run(const KernelArgs& args) override;

 private:
  Runtime& runtime_;
  Compiler& compiler_;
  int64_t extent_;
  std::vector<std::function<void(const KernelArgs&)>> steps_;
  size_t scratch_bytes_ = 0;
  /// The workspace that the products share, which follows the scratch memory.
  size_t product_bytes_ = 0;
};

}  // namespace mx::gpu
