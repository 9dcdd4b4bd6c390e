#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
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

  /// Calls `add`, which takes these operands for its inputs and outputs. The kernels that it
  /// launches wait for launch_held(), which puts those of one source into one launch.
  void hold_launches(std::vector<Operand> inputs, std::vector<Operand> outputs,
                     FunctionRef<void()> add);
  void launch_held();

  void zero(Operand target, size_t bytes);
  /// Copies only if the addresses differ. The memory planner makes them equal as a rule, so this is
  /// not counted among the launches.
  void copy_unless_same(Operand from, Operand to, size_t bytes);
  void multiply(const Gemm& gemm, Operand a, Operand b, Operand c);
  /// Runs a vendor library's kernel of two inputs and one output.
  void call(const std::shared_ptr<Kernel>& product, Operand a, Operand b, Operand c);
  /// Runs a vendor library's kernel on the primitive's own operands.
  void delegate(const std::shared_ptr<Kernel>& kernel);

  Runtime& runtime() const { return runtime_; }

  /// For counting: the steps, and the bytes that go into and out of copies of operands.
  int64_t launches() const { return static_cast<int64_t>(steps_.size()) - idle_steps_; }
  double copied_bytes() const { return copied_bytes_; }
  void note_copied(size_t bytes) { copied_bytes_ += static_cast<double>(bytes); }

  size_t workspace_bytes() const override { return scratch_bytes_ + product_bytes_; }
  void run(const KernelArgs& args) override;

 private:
  struct Launch {
    KernelText kernel;
    std::vector<Operand> operands;
    int64_t groups;
  };

  Operand placed(Operand operand) const;
  void add_launch(const std::string& source, const Launch& launch, std::string parameters);
  /// Adds launches of one source, from `first` on, and returns how many.
  size_t add_batch(const std::vector<Launch>& launches, size_t first);

  Runtime& runtime_;
  Compiler& compiler_;
  int64_t extent_;
  std::vector<std::function<void(const KernelArgs&)>> steps_;
  /// While launches are held, what the inputs and the outputs stand for.
  std::vector<Operand> held_inputs_;
  std::vector<Operand> held_outputs_;
  /// By source.
  std::map<std::string, std::vector<Launch>> held_;
  int64_t idle_steps_ = 0;
  double copied_bytes_ = 0;
  size_t scratch_bytes_ = 0;
  /// The workspace that the products share, which follows the scratch memory.
  size_t product_bytes_ = 0;
};

}  // namespace mx::gpu
