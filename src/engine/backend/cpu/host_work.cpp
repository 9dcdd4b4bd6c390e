#include "runtime/host_work.h"

#include "backend/cpu/function_kernel.h"
#include "backend/cpu/kernels.h"

namespace mx::cpu {
namespace {

std::unique_ptr<Kernel> host_kernel(const KernelSpec& spec) {
  return function_kernel(
      [spec, inputs = std::vector<const void*>(spec.inputs.size()),
       outputs = std::vector<void*>(spec.outputs.size())](const KernelArgs& args) mutable {
        for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = pointer(args.inputs[i]);
        for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = pointer(args.outputs[i]);
        run_on_host(spec, inputs, outputs);
      });
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Factorize& /*op*/, const KernelSpec& spec) {
  return host_kernel(spec);
}

std::unique_ptr<Kernel> make_kernel(const Greedy& /*op*/, const KernelSpec& spec) {
  return host_kernel(spec);
}

}  // namespace mx::cpu
