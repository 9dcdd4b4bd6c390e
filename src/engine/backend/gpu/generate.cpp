#include "backend/gpu/families.h"
#include "backend/gpu/kernels/elementwise.h"
#include "base/random.h"
#include "base/text.h"

namespace mx::gpu {

void add_steps(Plan& plan, const Iota& /*iota*/, const KernelSpec& spec) {
  const int64_t count = element_count(spec.outputs[0].shape);
  KernelText kernel("iota", kernels::kIota);
  kernel.writes("y", Operand::output(0)).integer("count", count);
  plan.launch_threads(kernel, count);
}

void add_steps(Plan& plan, const Random& random, const KernelSpec& spec) {
  const int64_t count = element_count(spec.outputs[0].shape);
  KernelText kernel("random", kernels::kRandom);
  kernel.define("MULTIPLIER0", text(kPhiloxMultiplier0, "u"))
      .define("MULTIPLIER1", text(kPhiloxMultiplier1, "u"))
      .define("WEYL0", text(kPhiloxWeyl0, "u"))
      .define("WEYL1", text(kPhiloxWeyl1, "u"))
      .reads("key", Operand::input(0), "uint32")
      .writes("y", Operand::output(0))
      .integer("count", count)
      .integer("is_normal", random.kind == Random::Kind::kNormal)
      .bits("stream", random.stream);
  plan.launch_threads(kernel, ceil_div(count, 4));
}

}  // namespace mx::gpu
