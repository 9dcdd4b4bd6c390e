#include "backend/gpu/kernels/reduce.h"

#include <algorithm>

#include "backend/gpu/families.h"
#include "backend/gpu/kernels/common.h"

namespace mx::gpu {
namespace {

constexpr int kGroupShift = 8;
static_assert(1 << kGroupShift == kGroupSize);
/// 32 floats are a warp's worth, and one cache line.
constexpr int kLineShift = 5;
/// A second launch costs more than this many loads by one thread.
constexpr int64_t kMinRowsToSplit = 64;
constexpr int64_t kMinRowsInPart = 16;
/// Rounding errors grow with the terms that one thread adds up.
constexpr int64_t kMaxRowsInPart = 1024;
constexpr int64_t kMaxStateBytes = 16;

/// The exponent of the least power of two that covers `extent`, up to `limit`.
int covering_shift(int64_t extent, int limit) {
  int shift = 0;
  while (shift < limit && (int64_t{1} << shift) < extent) ++shift;
  return shift;
}

/// How work-groups cover an axis, as kAxisFunctions describes.
class Layout {
 public:
  explicit Layout(const Axis& axis) : axis_(axis) {
    const int line = covering_shift(axis.inner, kLineShift);
    length_shift_ = covering_shift(ceil_div(axis.length, kernels::kItems), kGroupShift - line);
    inner_shift_ = covering_shift(axis.inner, kGroupShift - length_shift_);
  }

  /// Into how many parts to cut the axis, given the work-groups that would fill the card.
  int64_t best_parts(int64_t groups_to_fill) const {
    const int64_t rows = ceil_div(axis_.length, int64_t{1} << length_shift_);
    if (rows < kMinRowsToSplit) return 1;
    return std::max(std::min(groups_to_fill / tiles(), rows / kMinRowsInPart),
                    ceil_div(rows, kMaxRowsInPart));
  }

  void launch(Plan& plan, KernelText kernel, int64_t parts) const {
    kernel.include(kernels::kAxisFunctions)
        .integer("outer", axis_.outer)
        .integer("length", axis_.length)
        .integer("inner", axis_.inner)
        .integer("inner_shift", inner_shift_)
        .integer("length_shift", length_shift_)
        .divisor("inner_tiles", inner_tiles())
        .divisor("parts", parts)
        .integer("part_length",
                 round_up(ceil_div(axis_.length, parts), int64_t{1} << length_shift_));
    plan.launch_groups(kernel, tiles() * parts);
  }

 private:
  int64_t inner_tiles() const { return ceil_div(axis_.inner, int64_t{1} << inner_shift_); }
  int64_t tiles() const {
    return inner_tiles() * ceil_div(axis_.outer, kGroupSize >> (inner_shift_ + length_shift_));
  }

  Axis axis_;
  int inner_shift_ = 0;
  int length_shift_ = 0;
};

void add_reduction(Plan& plan, KernelText& kernel, const Axis& axis) {
  const Layout layout(axis);
  const int64_t parts = layout.best_parts(plan.groups_to_fill());
  const Axis partials{axis.outer, parts, axis.inner};
  const auto bytes = static_cast<size_t>(axis.outer * parts * axis.inner * kMaxStateBytes);
  // With one part the buffer goes unused, but the argument must still be valid.
  kernel.writes("partials", parts > 1 ? plan.scratch(bytes) : Operand::output(0), "State");
  layout.launch(plan, KernelText(kernel).integer("reads_partials", 0), parts);
  if (parts > 1) Layout(partials).launch(plan, kernel.integer("reads_partials", 1), 1);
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
  Layout(axis).launch(plan, kernel, 1);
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

void add_steps(Plan& plan, const Moments& moments, const KernelSpec& /*spec*/) {
  KernelText kernel("moments", kernels::kReduce);
  kernel.include(kernels::kMoments)
      .reads("x", Operand::input(0))
      .writes("mean", Operand::output(0))
      .writes("variance", Operand::output(1))
      .integer("whole_length", moments.axis.length);
  add_reduction(plan, kernel, moments.axis);
}

void add_steps(Plan& plan, const CenteredSums& sums, const KernelSpec& /*spec*/) {
  KernelText kernel("centered_sums", kernels::kReduce);
  kernel.include(kernels::kCenteredSums)
      .reads("g", Operand::input(0))
      .reads("x", Operand::input(1))
      .reads("mean", Operand::input(2))
      .writes("plain", Operand::output(0))
      .writes("centered", Operand::output(1));
  add_reduction(plan, kernel, sums.axis);
}

void add_steps(Plan& plan, const Softmax& softmax, const KernelSpec& /*spec*/) {
  KernelText kernel("softmax", kernels::kSoftmax);
  kernel.reads("x", Operand::input(0))
      .writes("y", Operand::output(0))
      .integer("is_log", softmax.log);
  launch_along(plan, kernel, softmax.axis);
}

}  // namespace mx::gpu
