#include "backend/gpu/plan.h"

#include <algorithm>
#include <array>
#include <limits>

#include "backend/gpu/kernels/common.h"
#include "base/error.h"

namespace mx::gpu {
namespace {

constexpr int64_t kScratchAlignment = 256;

Address resolve(const Operand& operand, const KernelArgs& args) {
  if (operand.kind == Operand::Kind::kWorkspace) return args.workspace + operand.offset;
  const Address* addresses = operand.kind == Operand::Kind::kInput ? args.inputs : args.outputs;
  return addresses[operand.position] + operand.offset;
}

void require_float64(const Runtime& runtime) {
  if (runtime.has_float64()) return;
  fail(ErrorKind::kUnsupported, "The GPU ", runtime.name(),
       " cannot compute in float64. Use mx.cpu(), or cast the arrays to float32.");
}

}  // namespace

Operand Plan::scratch(size_t bytes) {
  const Operand operand{Operand::Kind::kWorkspace, 0, scratch_bytes_};
  scratch_bytes_ += static_cast<size_t>(round_up(static_cast<int64_t>(bytes), kScratchAlignment));
  return operand;
}

void Plan::launch_groups(KernelText& kernel, int64_t groups) {
  if (groups > std::numeric_limits<int32_t>::max()) {
    fail(ErrorKind::kMemory, "An array of ", extent_, " elements is too large for a GPU.");
  }
  ensure(kernel.operands().size() <= kMaxBuffers, "a kernel's buffers fit the launch");
  if (kernel.uses_float64()) require_float64(runtime_);
  kernel.reaches(extent_);
  steps_.emplace_back([&function = compiler_.function(kernel.source(), kernel.name()), groups,
                       operands = kernel.operands(),
                       parameters = kernel.parameters()](const KernelArgs& args) {
    std::array<Address, kMaxBuffers> buffers;
    for (size_t i = 0; i < operands.size(); ++i) buffers[i] = resolve(operands[i], args);
    function.launch(static_cast<uint32_t>(groups), buffers.data(), operands.size(),
                    parameters.data(), parameters.size());
  });
}

void Plan::launch_threads(KernelText& kernel, int64_t count) {
  launch_groups(kernel, ceil_div(count, kGroupSize));
}

void Plan::launch_items(KernelText& kernel, int64_t count) {
  launch_threads(kernel, ceil_div(count, kernels::kItems));
}

void Plan::zero(Operand target, size_t bytes) {
  steps_.emplace_back([this, target, bytes](const KernelArgs& args) {
    runtime_.zero(resolve(target, args), bytes);
  });
}

void Plan::multiply(const Gemm& gemm, Operand a, Operand b, Operand c) {
  if (gemm.dtype == DType::kFloat64) require_float64(runtime_);
  call(runtime_.prepare_gemm(gemm), a, b, c);
}

void Plan::call(const std::shared_ptr<Kernel>& product, Operand a, Operand b, Operand c) {
  product_bytes_ = std::max(product_bytes_, product->workspace_bytes());
  steps_.emplace_back([this, product, a, b, c](const KernelArgs& args) {
    const Address inputs[] = {resolve(a, args), resolve(b, args)};
    const Address output = resolve(c, args);
    product->run({inputs, &output, args.workspace + scratch_bytes_});
  });
}

void Plan::delegate(const std::shared_ptr<Kernel>& kernel) {
  product_bytes_ = std::max(product_bytes_, kernel->workspace_bytes());
  steps_.emplace_back([this, kernel](const KernelArgs& args) {
    kernel->run({args.inputs, args.outputs, args.workspace + scratch_bytes_});
  });
}

void Plan::run(const KernelArgs& args) {
  for (const auto& step : steps_) step(args);
}

}  // namespace mx::gpu
