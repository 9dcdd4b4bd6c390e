#include "backend/cpu/function_kernel.h"
#include "backend/cpu/kernels.h"
#include "runtime/host_factorize.h"

namespace mx::cpu {

std::unique_ptr<Kernel> make_kernel(const Factorize& op, const KernelSpec& spec) {
  return function_kernel(
      [op, dtype = spec.inputs[0].dtype, inputs = std::vector<const void*>(spec.inputs.size()),
       outputs = std::vector<void*>(spec.outputs.size())](const KernelArgs& args) mutable {
        for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = pointer(args.inputs[i]);
        for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = pointer(args.outputs[i]);
        factorize_on_host(op, dtype, inputs, outputs);
      });
}

}  // namespace mx::cpu
