#include <algorithm>

#include "backend/cpu/function_kernel.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/sharing.h"
#include "backend/cpu/simd/routines.h"

namespace mx::cpu {
namespace {

constexpr int64_t kElementCost = 10;
/// The columns in one item of work.
constexpr int64_t kWidth = 4 * kMaxLanes;

std::unique_ptr<Kernel> softmax_of_rows(const Softmax& op) {
  const auto loop = routines().softmax_rows;
  const int64_t length = op.axis.length;
  const SharedRange rows(op.axis.outer, round_up(length, kMaxLanes) * kElementCost);
  return function_kernel([=](const KernelArgs& args) {
    rows.run([&](int64_t begin, int64_t end) {
      loop(pointer(args.outputs[0]) + begin * length, pointer(args.inputs[0]) + begin * length,
           end - begin, length, op.log);
    });
  });
}

std::unique_ptr<Kernel> softmax_of_columns(const Softmax& op) {
  const auto loop = routines().softmax_columns;
  const Axis axis = op.axis;
  const int64_t across = ceil_div(axis.inner, kWidth);
  const SharedRange panels(axis.outer * across,
                           axis.length * std::min(kWidth, axis.inner) * kElementCost);
  return function_kernel([=](const KernelArgs& args) {
    panels.run([&](int64_t begin, int64_t end) {
      for (int64_t panel = begin; panel < end; ++panel) {
        const int64_t column = panel % across * kWidth;
        const int64_t offset = panel / across * axis.length * axis.inner + column;
        loop(pointer(args.outputs[0]) + offset, pointer(args.inputs[0]) + offset,
             std::min(axis.inner - column, kWidth), axis.length, axis.inner, op.log);
      }
    });
  });
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Softmax& op, const KernelSpec& /*spec*/) {
  return op.axis.inner == 1 ? softmax_of_rows(op) : softmax_of_columns(op);
}

}  // namespace mx::cpu
