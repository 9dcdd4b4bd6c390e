#include "backend/cpu/function_kernel.h"
#include "backend/cpu/kernels.h"
#include "runtime/host_factorize.h"

namespace mx::cpu {

std::unique_ptr<Kernel> make_kernel(const Factorize& op, const KernelSpec& spec) {
  return function_kernel(
      [op, inputs = std::vector<const float*>(spec.inputs.size()),
       outputs = std::vector<float*>(spec.outputs.size())](const KernelArgs& args) mutable {
        for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = pointer(args.inputs[i]);
        for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = pointer(args.outputs[i]);
        factorize_on_host(op, inputs, outputs);
      });
}

}  // namespace mx::cpu
