#include "backend/gpu/counting.h"

#include "backend/gpu/device.h"
#include "base/error.h"
#include "runtime/merged.h"

namespace mx::gpu {
namespace {

[[noreturn]] void refuse() { fail(ErrorKind::kInternal, "The device for counting runs nothing."); }

struct Counted final : Function, Kernel {
  void launch(uint32_t /*groups*/, const Address* /*buffers*/, size_t /*count*/,
              const void* /*parameters*/, size_t /*bytes*/) override {
    refuse();
  }
  void run(const KernelArgs& /*args*/) override { refuse(); }
};

class CountingRuntime final : public Runtime {
 public:
  void activate() override {}
  std::string name() const override { return "for counting"; }
  bool has_float64() const override { return true; }
  Bfloat16 bfloat16() const override { return Bfloat16::kByLibraries; }
  /// An H100's.
  int compute_units() const override { return 132; }
  bool orders_groups() const override { return true; }
  ArgumentLimits argument_limits() const override { return kCudaArguments; }

  void* allocate(size_t /*bytes*/) override { refuse(); }
  void release(void* /*buffer*/) noexcept override {}
  void upload(Address /*to*/, const void* /*from*/, size_t /*bytes*/) override { refuse(); }
  void download(void* /*to*/, Address /*from*/, size_t /*bytes*/) override { refuse(); }
  void copy(Address /*to*/, Address /*from*/, size_t /*bytes*/) override { refuse(); }
  void zero(Address /*to*/, size_t /*bytes*/) override { refuse(); }
  void wait() override {}

  const char* prelude() const override { return ""; }
  std::string compiler_identity() const override { return ""; }
  Compiled compile(const std::string& /*source*/, const std::string& /*name*/) override {
    return {std::make_unique<Counted>(), ""};
  }
  std::unique_ptr<Function> load(const std::string& /*binary*/,
                                 const std::string& /*name*/) override {
    refuse();
  }
  std::unique_ptr<Kernel> prepare_gemm(const Gemm& /*gemm*/) override {
    return std::make_unique<Counted>();
  }
  std::unique_ptr<Kernel> prepare_convolution(const Convolution& /*convolution*/,
                                              DType /*dtype*/) override {
    return std::make_unique<Counted>();
  }
  std::unique_ptr<Kernel> prepare_recurrent(const Recurrent& /*layer*/) override {
    return std::make_unique<Counted>();
  }
};

GpuDevice& instance() {
  // Never destroyed, like every device.
  static auto* const device = new GpuDevice(std::make_unique<CountingRuntime>(), DiskCache(""));
  return *device;
}

}  // namespace

Device& counting_device() { return instance(); }

KernelCounts count_work(const KernelSpec& spec) {
  const std::unique_ptr<Plan> plan = instance().plan(spec, 0);
  const auto* merged = std::get_if<Merged>(&spec.primitive);
  const bool is_convolution = merged != nullptr
                                  ? merged->work->kind == MergedWork::Kind::kAccumulating
                                  : std::holds_alternative<Convolution>(spec.primitive);
  return {plan->launches(), is_convolution ? plan->copied_bytes() : effort_of(spec).bytes};
}

}  // namespace mx::gpu
