#include "backend/gpu/device.h"

#include <algorithm>
#include <exception>
#include <tuple>
#include <utility>

#include "backend/gpu/families.h"
#include "base/environment.h"

namespace mx::gpu {
namespace {

int64_t largest_operand(const KernelSpec& spec) {
  int64_t largest = 0;
  for (const auto* types : {&spec.inputs, &spec.outputs}) {
    for (const TensorType& type : *types) largest = std::max(largest, element_count(type.shape));
  }
  return largest;
}

/// The setting has MXNet's name. Its other values chose among pools, of which there is one here.
MemoryRules memory_rules(const Runtime& runtime) {
  MemoryRules rules = runtime.memory_rules();
  if (choice_setting("MXNET_GPU_MEM_POOL_TYPE", {"Naive", "Round", "Unpooled"}) == "Unpooled") {
    rules.largest_arena_buffer = 0;
    rules.caches_blocks = false;
  }
  return rules;
}

}  // namespace

/// Holds an object that may own a driver's handles, which a forked child must leave alone.
template <class Interface>
class GpuDevice::Guarded : public Interface {
 public:
  Guarded(GpuDevice& device, std::unique_ptr<Interface> inner)
      : device_(device), inner_(std::move(inner)) {}
  ~Guarded() override {
    if (!process_.is_current()) std::ignore = inner_.release();
  }

 protected:
  OwningProcess process_;
  GpuDevice& device_;
  std::unique_ptr<Interface> inner_;
};

class GpuDevice::GuardedKernel final : public Guarded<Kernel> {
 public:
  using Guarded::Guarded;
  size_t workspace_bytes() const override { return inner_->workspace_bytes(); }
  void run(const KernelArgs& args) override { inner_->run(args); }
};

class GpuDevice::GuardedRecording final : public Guarded<Recording> {
 public:
  using Guarded::Guarded;
  void replay() override {
    device_.active();
    inner_->replay();
  }
};

GpuDevice::GpuDevice(std::unique_ptr<Runtime> runtime, DiskCache cache)
    : Device(memory_rules(*runtime)),
      runtime_(std::move(runtime)),
      compiler_(*runtime_, std::move(cache)) {}

Runtime& GpuDevice::active() {
  process_.require();
  runtime_->activate();
  return *runtime_;
}

void* GpuDevice::allocate(size_t bytes) { return active().allocate(std::max<size_t>(bytes, 1)); }

void GpuDevice::release(void* buffer) noexcept {
  try {
    active().release(buffer);
  } catch (const std::exception&) {
    // In a forked child the buffer is the parent's, and on a failed card it is gone already.
    return;
  }
}

void GpuDevice::upload(Address to, const void* from, size_t bytes) {
  if (bytes > 0) active().upload(to, from, bytes);
}

void GpuDevice::download(void* to, Address from, size_t bytes) {
  if (bytes > 0) active().download(to, from, bytes);
}

void GpuDevice::copy(Address to, Address from, size_t bytes) {
  if (bytes > 0 && !(to == from)) active().copy(to, from, bytes);
}

void GpuDevice::zero(Address to, size_t bytes) {
  if (bytes > 0) active().zero(to, bytes);
}

void GpuDevice::wait() { active().wait(); }

std::unique_ptr<Kernel> GpuDevice::prepare(const KernelSpec& spec) {
  return std::make_unique<GuardedKernel>(*this, plan(spec, largest_operand(spec)));
}

std::unique_ptr<Plan> GpuDevice::plan(const KernelSpec& spec, int64_t extent) {
  auto steps = std::make_unique<Plan>(active(), compiler_, extent);
  std::visit([&](const auto& primitive) { add_steps(*steps, primitive, spec); }, spec.primitive);
  return steps;
}

bool GpuDevice::has_precision(Precision precision) const {
  return precision == Precision::kFloat32 ||
         (precision == Precision::kBfloat16 && runtime_->bfloat16() != Runtime::Bfloat16::kNobody);
}

int64_t GpuDevice::reserve_floats(const Recurrent& layer) {
  return recurrent_reserve(active(), layer);
}

void GpuDevice::execute(FunctionRef<void()> launches) {
  active();
  launches();
  runtime_->flush();
}

std::unique_ptr<Recording> GpuDevice::record(FunctionRef<void()> launches) {
  std::unique_ptr<Recording> recording = active().record(launches);
  if (!recording) return nullptr;
  return std::make_unique<GuardedRecording>(*this, std::move(recording));
}

}  // namespace mx::gpu
