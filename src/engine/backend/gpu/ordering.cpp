#include "backend/gpu/kernels/ordering.h"

#include <utility>

#include "backend/gpu/families.h"

namespace mx::gpu {
namespace {

/// Up to this length, comparing every pair costs less than more launches.
constexpr int64_t kFirstRun = 64;
/// The terms that one thread of a scan adds up.
constexpr int64_t kPartLength = 64;

/// One pass of a sort, which leaves sorted runs of `reached` elements.
void launch_pass(Plan& plan, KernelText& kernel, const Axis& axis, Operand sorted,
                 int64_t reached) {
  const int64_t total = axis.outer * axis.length * axis.inner;
  kernel.include(kernels::kSortFunctions)
      .writes("sorted", sorted, "uint64")
      .writes("y", Operand::output(0), "int")
      .integer("total", total)
      .divisor("length", axis.length)
      .divisor("inner", axis.inner)
      .integer("is_last", reached >= axis.length);
  plan.launch_threads(kernel, total);
}

void add_scan(Plan& plan, const Scan& scan, Operand x, Operand y) {
  const Axis& axis = scan.axis;
  const Axis parts{axis.outer, ceil_div(axis.length, kPartLength), axis.inner};
  const int64_t total = parts.outer * parts.length * parts.inner;
  const auto launch = [&](Operand carried, Operand target, bool wants_totals) {
    KernelText kernel("scan", kernels::kScan);
    kernel.reads("x", x)
        .reads("carried", carried)
        .writes("y", target)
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
  const Operand totals = plan.scratch(sizeof(float) * total);
  const Operand carried = plan.scratch(sizeof(float) * total);
  launch(x, totals, true);
  add_scan(plan, {parts, false}, totals, carried);
  launch(carried, y, false);
}

}  // namespace

void add_steps(Plan& plan, const Sort& op, const KernelSpec& spec) {
  const int64_t keys = op.axis.length > kFirstRun ? element_count(spec.inputs[0].shape) : 1;
  Operand from = plan.scratch(sizeof(uint64_t) * keys);
  Operand to = plan.scratch(sizeof(uint64_t) * keys);
  KernelText first("sort_runs", kernels::kSortRuns);
  first.reads("x", Operand::input(0))
      .integer("run", kFirstRun)
      .integer("descending", op.descending);
  launch_pass(plan, first, op.axis, from, kFirstRun);
  for (int64_t run = kFirstRun; run < op.axis.length; run *= 2) {
    KernelText merge("merge_runs", kernels::kMergeRuns);
    launch_pass(plan, merge.reads("keys", from, "uint64").integer("run", run), op.axis, to,
                2 * run);
    std::swap(from, to);
  }
}

void add_steps(Plan& plan, const Scan& op, const KernelSpec& /*spec*/) {
  add_scan(plan, op, Operand::input(0), Operand::output(0));
}

}  // namespace mx::gpu
