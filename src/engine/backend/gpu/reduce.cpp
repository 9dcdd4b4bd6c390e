#include "backend/gpu/kernels/reduce.h"

#include "backend/gpu/axis_layout.h"
#include "backend/gpu/families.h"
#include "backend/gpu/statistics.h"

namespace mx::gpu {
namespace {

constexpr int64_t kMaxStateBytes = 16;

void add_reduction(Plan& plan, KernelText& kernel, const Axis& axis) {
  const AxisLayout layout(axis);
  const int64_t parts = layout.best_parts(plan.groups_to_fill());
  const Axis partials{axis.outer, parts, axis.inner};
  const auto bytes = static_cast<size_t>(axis.outer * parts * axis.inner * kMaxStateBytes);
  // With one part the buffer goes unused, but the argument must still be valid.
  kernel.writes("partials", parts > 1 ? plan.scratch(bytes) : Operand::output(0), "State");
  layout.launch(plan, KernelText(kernel).integer("reads_partials", 0), parts);
  if (parts > 1) AxisLayout(partials).launch(plan, kernel.integer("reads_partials", 1), 1);
}

KernelText fold(const char* name, DType dtype, const char* state, const std::string& empty,
                const char* combined) {
  KernelText kernel(name, kernels::kReduce);
  kernel.computes_in(dtype).define("State", state).define("EMPTY", empty);
  return kernel.define("COMBINED", combined).include(kernels::kFold);
}

/// Negating the least integer would overflow, and its complement does not.
KernelText best_position(DType dtype, DType position, int sign) {
  return KernelText("best_position", kernels::kReduce)
      .computes_in(dtype)
      .define("Position", position == DType::kInt64 ? "int64" : "float")
      .define("ORIENTED(x)", is_real(dtype) ? "((Value)p.sign * x)" : "(p.sign < 0 ? ~x : x)")
      .include(kernels::kBestPosition)
      .integer("sign", sign);
}

KernelText reduction(Reduce::Kind kind, DType dtype) {
  const std::string top = is_real(dtype) ? "POSITIVE_INFINITY" : "0x7FFFFFFFFFFFFFFF";
  switch (kind) {
    case Reduce::Kind::kSum:
      return fold("sum", dtype, "Total", "0", "a + b");
    case Reduce::Kind::kProduct:
      return fold("product", dtype, "Total", "1", "a * b");
    case Reduce::Kind::kMax:
      return fold("max", dtype, "Value", (is_real(dtype) ? "-" : "~") + top,
                  "a > b || a != a ? a : b");
    default:
      return fold("min", dtype, "Value", top, "a < b || a != a ? a : b");
  }
}

}  // namespace

void launch_along(Plan& plan, const KernelText& kernel, const Axis& axis) {
  AxisLayout(axis).launch(plan, kernel, 1);
}

void add_sum(Plan& plan, const Axis& axis, Operand from, Operand to) {
  KernelText kernel = reduction(Reduce::Kind::kSum, DType::kFloat32);
  kernel.reads("x", from, "State")
      .writes("y", to, "State")
      .reaches(axis.outer * axis.length * axis.inner);
  add_reduction(plan, kernel, axis);
}

void add_steps(Plan& plan, const Reduce& reduce, const KernelSpec& spec) {
  const DType dtype = spec.inputs[0].dtype;
  if (dtype == DType::kBfloat16) {
    return add_statistics(plan, {spec, {Operand::input(0)}, {Operand::output(0)}});
  }
  if (reduce.kind == Reduce::Kind::kArgMax || reduce.kind == Reduce::Kind::kArgMin) {
    KernelText kernel =
        best_position(dtype, spec.outputs[0].dtype, reduce.kind == Reduce::Kind::kArgMax ? 1 : -1);
    kernel.reads("x", Operand::input(0), "Value").writes("y", Operand::output(0), "Position");
    return add_reduction(plan, kernel, reduce.axis);
  }
  KernelText kernel = reduction(reduce.kind, dtype);
  kernel.reads("x", Operand::input(0), "State").writes("y", Operand::output(0), "State");
  add_reduction(plan, kernel, reduce.axis);
}

void add_steps(Plan& plan, const Softmax& softmax, const KernelSpec& /*spec*/) {
  KernelText kernel("softmax", kernels::kSoftmax);
  kernel.reads("x", Operand::input(0))
      .writes("y", Operand::output(0))
      .integer("is_log", softmax.log);
  launch_along(plan, kernel, softmax.axis);
}

}  // namespace mx::gpu
