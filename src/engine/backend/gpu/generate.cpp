#include "backend/gpu/families.h"
#include "backend/gpu/kernels/elementwise.h"
#include "backend/gpu/kernels/random.h"
#include "base/random.h"
#include "base/text.h"

namespace mx::gpu {
namespace {

KernelText philox_kernel(const char* name, const char* body, uint32_t stream, int64_t count) {
  KernelText kernel(name, body);
  add_philox(kernel, Operand::input(0), stream);
  kernel.writes("y", Operand::output(0)).integer("count", count);
  return kernel;
}

}  // namespace

void add_philox(KernelText& kernel, Operand key, uint32_t stream) {
  kernel.define("MULTIPLIER0", text(kPhiloxMultiplier0, "u"))
      .define("MULTIPLIER1", text(kPhiloxMultiplier1, "u"))
      .define("WEYL0", text(kPhiloxWeyl0, "u"))
      .define("WEYL1", text(kPhiloxWeyl1, "u"))
      .include(kernels::kPhilox)
      .reads("key", key, "uint32")
      .bits("stream", stream);
}

void add_steps(Plan& plan, const Iota& /*iota*/, const KernelSpec& spec) {
  const int64_t count = element_count(spec.outputs[0].shape);
  KernelText kernel("iota", kernels::kIota);
  kernel.computes_in(spec.outputs[0].dtype)
      .writes("y", Operand::output(0), "Value")
      .integer("count", count);
  plan.launch_threads(kernel, count);
}

void add_steps(Plan& plan, const Random& random, const KernelSpec& spec) {
  const int64_t count = element_count(spec.outputs[0].shape);
  KernelText kernel = philox_kernel("random", kernels::kRandom, random.stream, count);
  kernel.integer("is_normal", random.kind == Random::Kind::kNormal);
  plan.launch_threads(kernel, ceil_div(count, 4));
}

void add_steps(Plan& plan, const Sample& sample, const KernelSpec& spec) {
  const int64_t count = element_count(spec.outputs[0].shape);
  KernelText kernel = philox_kernel("sample", kernels::kSample, sample.stream, count);
  kernel.include(kernels::kRejection)
      .reads("x", Operand::input(1))
      .integer("is_poisson", sample.kind == Sample::Kind::kPoisson);
  plan.launch_threads(kernel, count);
}

}  // namespace mx::gpu
