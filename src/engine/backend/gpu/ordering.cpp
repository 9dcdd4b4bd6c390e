#include "backend/gpu/kernels/ordering.h"

#include <utility>

#include "backend/gpu/families.h"
#include "backend/gpu/registers.h"

namespace mx::gpu {
namespace {

/// Up to this length, comparing every pair costs less than more launches.
constexpr int64_t kFirstRun = 64;
/// The terms that one thread of a scan adds up.
constexpr int64_t kPartLength = 64;

/// One pass of a sort, which leaves sorted runs of `reached` elements.
void launch_pass(Plan& plan, KernelText& kernel, const Axis& axis, DType dtype, Operand sorted,
                 int64_t reached) {
  const int64_t total = axis.outer * axis.length * axis.inner;
  kernel.define("IS_REAL", is_real(dtype) ? "true" : "false")
      .include(dtype == DType::kFloat32 ? kernels::kFloat32Keys : kernels::kLongKeys)
      .include(kernels::kSortFunctions)
      .writes("sorted", sorted, "Key")
      .writes("y", Operand::output(0), "int")
      .integer("total", total)
      .divisor("length", axis.length)
      .divisor("inner", axis.inner)
      .integer("is_last", reached >= axis.length);
  plan.launch_threads(kernel, total);
}

void add_scan(Plan& plan, const Scan& scan, DType dtype, Operand x, Operand y) {
  const Axis& axis = scan.axis;
  const Axis parts{axis.outer, ceil_div(axis.length, kPartLength), axis.inner};
  const int64_t total = parts.outer * parts.length * parts.inner;
  const auto launch = [&](Operand carried, Operand target, bool wants_totals) {
    KernelText kernel("scan", kernels::kScan);
    kernel.computes_in(dtype)
        .reads("x", x, "Total")
        .reads("carried", carried, "Total")
        .writes("y", target, "Total")
        .integer("total", total)
        .integer("length", axis.length)
        .divisor("inner", axis.inner)
        .divisor("parts", parts.length)
        .integer("part_length", kPartLength)
        .integer("from_end", scan.from_end)
        .integer("wants_totals", wants_totals);
    plan.launch_threads(kernel, total);
  };
  // Where nothing is carried, x stands in: the argument must still be valid.
  if (parts.length == 1) return launch(x, y, false);
  const Operand totals = plan.scratch(size_of(dtype) * total);
  const Operand carried = plan.scratch(size_of(dtype) * total);
  launch(x, totals, true);
  add_scan(plan, {parts, false}, dtype, totals, carried);
  launch(carried, y, false);
}

}  // namespace

void add_steps(Plan& plan, const Sort& op, const KernelSpec& spec) {
  const int64_t keys = op.axis.length > kFirstRun ? element_count(spec.inputs[0].shape) : 1;
  const DType dtype = spec.inputs[0].dtype;
  const size_t key_bytes = 2 * size_of(dtype);
  Operand from = plan.scratch(key_bytes * keys);
  Operand to = plan.scratch(key_bytes * keys);
  KernelText first("sort_runs", kernels::kSortRuns);
  first.reads("x", Operand::input(0), word_type(dtype))
      .integer("run", kFirstRun)
      .integer("descending", op.descending);
  launch_pass(plan, first, op.axis, dtype, from, kFirstRun);
  for (int64_t run = kFirstRun; run < op.axis.length; run *= 2) {
    KernelText merge("merge_runs", kernels::kMergeRuns);
    launch_pass(plan, merge.reads("keys", from, "Key").integer("run", run), op.axis, dtype, to,
                2 * run);
    std::swap(from, to);
  }
}

void add_steps(Plan& plan, const Scan& op, const KernelSpec& spec) {
  add_scan(plan, op, spec.inputs[0].dtype, Operand::input(0), Operand::output(0));
}

}  // namespace mx::gpu
