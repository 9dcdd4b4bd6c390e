#include "backend/cpu/device.h"

#include <cstring>

#include "backend/cpu/kernels.h"
#include "base/aligned_memory.h"
#include "base/float_mode.h"

namespace mx::cpu {
namespace {

class DenormalFlush {
 public:
  DenormalFlush() = default;
  DenormalFlush(const DenormalFlush&) = delete;
  DenormalFlush& operator=(const DenormalFlush&) = delete;
  ~DenormalFlush() { restore_float_mode(mode_); }

 private:
  uint64_t mode_ = flush_denormals();
};

class CpuDevice final : public Device {
 public:
  bool is_synchronous() const override { return true; }
  bool fuses_epilogues() const override { return true; }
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
    return std::visit([&](const auto& family) { return make_kernel(family, spec); },
                      spec.primitive);
  }

  void execute(FunctionRef<void()> launches) override {
    const DenormalFlush flush;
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
