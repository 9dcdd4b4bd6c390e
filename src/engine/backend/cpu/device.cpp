#include "backend/cpu/device.h"

#include <algorithm>
#include <cstring>

#include "backend/cpu/kernels.h"
#include "base/aligned_memory.h"
#include "base/float_mode.h"

namespace mx::cpu {
namespace {

bool touches_float64(const KernelSpec& spec) {
  const auto any = [](const auto& items) {
    return std::any_of(items.begin(), items.end(),
                       [](const auto& item) { return item.dtype == DType::kFloat64; });
  };
  const Map* map = std::get_if<Map>(&spec.primitive);
  return any(spec.inputs) || any(spec.outputs) || (map != nullptr && any(map->steps));
}

/// Work in float64 must agree with R's, where the logarithm of a tiny probability is finite. No
/// such kernel packs weights.
class KeepingDenormals final : public Kernel {
 public:
  explicit KeepingDenormals(std::unique_ptr<Kernel> kernel) : kernel_(std::move(kernel)) {}

  size_t workspace_bytes() const override { return kernel_->workspace_bytes(); }
  void run(const KernelArgs& args) override {
    const DenormalMode mode(Denormals::kKept);
    kernel_->run(args);
  }

 private:
  std::unique_ptr<Kernel> kernel_;
};

class CpuDevice final : public Device {
 public:
  bool is_synchronous() const override { return true; }
  bool fuses_epilogues() const override { return true; }
  bool runs_strips() const override { return true; }
  bool has_precision(Precision precision) const override {
    return precision != Precision::kBfloat16;
  }
  int64_t reserve_floats(const Recurrent& layer) override { return recurrent_reserve(layer); }
  void* host_pointer(Address address) const override { return pointer<char>(address); }

  void* allocate(size_t bytes) override { return allocate_aligned(bytes); }
  void release(void* buffer) noexcept override { release_aligned(buffer); }

  // An empty array may have a null address, which the C library does not accept.
  void upload(Address to, const void* from, size_t bytes) override {
    if (bytes > 0) std::memcpy(host_pointer(to), from, bytes);
  }
  void download(void* to, Address from, size_t bytes) override {
    if (bytes > 0) std::memcpy(to, host_pointer(from), bytes);
  }
  void copy(Address to, Address from, size_t bytes) override {
    if (bytes > 0) std::memmove(host_pointer(to), host_pointer(from), bytes);
  }
  void zero(Address to, size_t bytes) override {
    if (bytes > 0) std::memset(host_pointer(to), 0, bytes);
  }
  void wait() override {}

  bool has_kernel(const KernelSpec& spec) const override { return is_required_kernel(spec); }

  std::unique_ptr<Kernel> prepare(const KernelSpec& spec) override {
    std::unique_ptr<Kernel> kernel =
        std::visit([&](const auto& family) { return make_kernel(family, spec); }, spec.primitive);
    if (!touches_float64(spec)) return kernel;
    return std::make_unique<KeepingDenormals>(std::move(kernel));
  }

  void execute(FunctionRef<void()> launches) override {
    const DenormalMode mode(Denormals::kFlushed);
    launches();
  }
};

}  // namespace

Device& device() {
  // Never destroyed, since arrays may be released while the process exits.
  static Device* const instance = new CpuDevice;
  return *instance;
}

}  // namespace mx::cpu
