#include "backend/gpu/plan.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "backend/gpu/families.h"
#include "backend/gpu/kernels/common.h"
#include "base/error.h"

namespace mx::gpu {
namespace {

constexpr int64_t kScratchAlignment = 256;
/// A batch is a kernel of its own to compile, which fewer launches are not worth.
constexpr size_t kLeastBatch = 4;
/// Batches have this many members or as many as fit, so that networks share their sources.
constexpr size_t kSmallBatch = 8;
constexpr size_t kLargestBatch = 64;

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

Operand Plan::placed(Operand operand) const {
  if (held_outputs_.empty() || operand.kind == Operand::Kind::kWorkspace) return operand;
  const auto& operands = operand.kind == Operand::Kind::kInput ? held_inputs_ : held_outputs_;
  return operands[operand.position].advanced(static_cast<int64_t>(operand.offset), 1);
}

void Plan::launch_groups(KernelText& kernel, int64_t groups) {
  if (kernel.uses_float64()) require_float64(runtime_);
  kernel.reaches(extent_);
  Launch launch{kernel, kernel.operands(), groups};
  if (held_outputs_.empty()) return add_launch(kernel.source(), launch, kernel.parameters());
  for (Operand& operand : launch.operands) operand = placed(operand);
  held_[kernel.source()].push_back(std::move(launch));
}

void Plan::add_launch(const std::string& source, const Launch& launch, std::string parameters) {
  if (launch.groups > std::numeric_limits<int32_t>::max()) {
    fail(ErrorKind::kMemory, "An array of ", extent_, " elements is too large for a GPU.");
  }
  ensure(launch.operands.size() <= kMaxBuffers, "a kernel's buffers fit the launch");
  steps_.emplace_back([&function = compiler_.function(source, launch.kernel.name()),
                       groups = static_cast<uint32_t>(launch.groups), operands = launch.operands,
                       buffers = std::vector<Address>(launch.operands.size()),
                       parameters = std::move(parameters)](const KernelArgs& args) mutable {
    for (size_t i = 0; i < operands.size(); ++i) buffers[i] = resolve(operands[i], args);
    function.launch(groups, buffers.data(), buffers.size(), parameters.data(), parameters.size());
  });
}

void Plan::hold_launches(std::vector<Operand> inputs, std::vector<Operand> outputs,
                         FunctionRef<void()> add) {
  held_inputs_ = std::move(inputs);
  held_outputs_ = std::move(outputs);
  add();
  held_outputs_.clear();
}

size_t Plan::add_batch(const std::vector<Launch>& launches, size_t first) {
  const KernelText& kernel = launches[first].kernel;
  const ArgumentLimits limits = runtime_.argument_limits();
  const size_t buffers = kernel.operands().size();
  const size_t bytes =
      buffers * limits.buffer + kernel.index(0).size() + kernel.parameters().size();
  const size_t members = std::min({launches.size() <= kSmallBatch ? kSmallBatch : kLargestBatch,
                                   limits.all / bytes, kMaxBuffers / buffers});
  if (launches.size() < kLeastBatch || members < 2) {
    add_launch(kernel.source(), launches[first], kernel.parameters());
    return 1;
  }
  const size_t count = std::min(members, launches.size() - first);
  Launch batch{kernel, {}, 0};
  std::string first_groups;
  std::string parameters;
  // Spare members repeat the last one, and get no work-groups.
  for (size_t i = 0; i < members; ++i) {
    const Launch& member = launches[first + std::min(i, count - 1)];
    batch.operands.insert(batch.operands.end(), member.operands.begin(), member.operands.end());
    first_groups += kernel.index(batch.groups);
    parameters += member.kernel.parameters();
    if (i < count) batch.groups += member.groups;
  }
  add_launch(kernel.batch_source(members), batch, first_groups + parameters);
  return count;
}

void Plan::launch_held() {
  for (const auto& [source, launches] : std::exchange(held_, {})) {
    for (size_t first = 0; first < launches.size();) first += add_batch(launches, first);
  }
}

void Plan::launch_threads(KernelText& kernel, int64_t count) {
  launch_groups(kernel, ceil_div(count, kGroupSize));
}

void Plan::launch_items(KernelText& kernel, int64_t count) {
  launch_threads(kernel, ceil_div(count, kernels::kItems));
}

void Plan::zero(Operand target, size_t bytes) {
  steps_.emplace_back([this, target = placed(target), bytes](const KernelArgs& args) {
    runtime_.zero(resolve(target, args), bytes);
  });
}

void Plan::copy_unless_same(Operand from, Operand to, size_t bytes) {
  ++idle_steps_;
  steps_.emplace_back([this, from, to, bytes](const KernelArgs& args) {
    const Address source = resolve(from, args);
    if (const Address target = resolve(to, args); !(target == source)) {
      runtime_.copy(target, source, bytes);
    }
  });
}

void Plan::multiply(const Gemm& gemm, Operand a, Operand b, Operand c) {
  if (gemm.dtype == DType::kFloat64) require_float64(runtime_);
  if (gemm.dtype == DType::kBfloat16 && runtime_.bfloat16() == Runtime::Bfloat16::kByOwnKernel) {
    return add_bfloat16_product(*this, gemm, a, b, c);
  }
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
