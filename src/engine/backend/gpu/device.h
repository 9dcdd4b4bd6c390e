#pragma once

#include <memory>

#include "backend/gpu/compiler.h"
#include "backend/gpu/plan.h"
#include "backend/gpu/process.h"
#include "backend/gpu/runtime.h"
#include "runtime/device.h"

namespace mx::gpu {

/// Every primitive, on whichever runtime it is given.
class GpuDevice final : public Device {
 public:
  GpuDevice(std::unique_ptr<Runtime> runtime, DiskCache cache);

  bool is_synchronous() const override { return false; }
  void* allocate(size_t bytes) override;
  void release(void* buffer) noexcept override;
  void upload(Address to, const void* from, size_t bytes) override;
  void download(void* to, Address from, size_t bytes) override;
  void copy(Address to, Address from, size_t bytes) override;
  void zero(Address to, size_t bytes) override;
  void wait() override;
  bool has_kernel(const KernelSpec& spec) const override { return is_required_kernel(spec); }
  std::unique_ptr<Kernel> prepare(const KernelSpec& spec) override;
  bool merges_launches() const override { return true; }
  bool has_precision(Precision precision) const override;
  int64_t reserve_floats(const Recurrent& layer) override;
  void execute(FunctionRef<void()> launches) override;
  std::unique_ptr<Recording> record(FunctionRef<void()> launches) override;

  /// Prepares the engine's own kernels, as if the largest operand had `extent` elements.
  std::unique_ptr<Plan> plan(const KernelSpec& spec, int64_t extent);

  /// The runtime, ready for use on this thread.
  Runtime& active();

 private:
  template <class Interface>
  class Guarded;
  class GuardedKernel;
  class GuardedRecording;

  OwningProcess process_;
  std::unique_ptr<Runtime> runtime_;
  Compiler compiler_;
};

}  // namespace mx::gpu
