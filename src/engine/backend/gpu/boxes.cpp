#include "backend/gpu/kernels/boxes.h"

#include "backend/gpu/families.h"

namespace mx::gpu {

void add_steps(Plan& plan, const BoxArgMax& op, const KernelSpec& spec) {
  const int64_t count = op.count * op.channels;
  KernelText kernel("box_arg_max", kernels::kBoxArgMax);
  kernel.computes_in(spec.inputs[0].dtype)
      .include(kernels::kBoxFunctions)
      .reads("x", Operand::input(0), "Value")
      .reads("boxes", Operand::input(1), "Value")
      .writes("y", Operand::output(0), "int")
      .integer("count", count)
      .integer("batch", op.batch)
      .integer("height", op.height)
      .integer("width", op.width)
      .divisor("channels", op.channels);
  plan.launch_threads(kernel, count);
}

}  // namespace mx::gpu
