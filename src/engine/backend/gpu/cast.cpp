#include "backend/gpu/kernels/cast.h"

#include "backend/gpu/families.h"

namespace mx::gpu {
namespace {

int fraction_bits(DType dtype) {
  if (dtype == DType::kFloat16) return 10;
  if (dtype == DType::kFloat32) return 23;
  return dtype == DType::kFloat64 ? 52 : 0;
}

}  // namespace

void add_steps(Plan& plan, const Cast& /*cast*/, const KernelSpec& spec) {
  const DType from = spec.inputs[0].dtype;
  const DType to = spec.outputs[0].dtype;
  const int64_t count = element_count(spec.outputs[0].shape);
  if (from == DType::kUint8 && to == DType::kFloat32) {
    KernelText kernel("cast_bytes", kernels::kCastBytes);
    kernel.reads("x", Operand::input(0), "uint8").writes("y", Operand::output(0));
    plan.launch_items(kernel.integer("count", count), count);
    return;
  }
  KernelText kernel("cast", kernels::kCast);
  kernel.include(kernels::kCastFunctions)
      .reads("x", Operand::input(0), "uint8")
      .writes("y", Operand::output(0), "uint8")
      .integer("count", count)
      .integer("from_bytes", static_cast<int64_t>(size_of(from)))
      .integer("from_fraction", fraction_bits(from))
      .integer("is_signed", from != DType::kUint8)
      .integer("to_bytes", static_cast<int64_t>(size_of(to)))
      .integer("to_fraction", fraction_bits(to));
  plan.launch_threads(kernel, count);
}

}  // namespace mx::gpu
