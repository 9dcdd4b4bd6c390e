#include "runtime/host_work.h"

#include "runtime/host_factorize.h"
#include "runtime/host_greedy.h"

namespace mx {

bool works_on_host(const Primitive& primitive) {
  return std::holds_alternative<Factorize>(primitive) || std::holds_alternative<Greedy>(primitive);
}

void run_on_host(const KernelSpec& spec, const std::vector<const void*>& inputs,
                 const std::vector<void*>& outputs) {
  const DType dtype = spec.inputs[0].dtype;
  if (const auto* greedy = std::get_if<Greedy>(&spec.primitive)) {
    choose_on_host(*greedy, dtype, inputs, static_cast<int32_t*>(outputs[0]));
  } else {
    factorize_on_host(std::get<Factorize>(spec.primitive), dtype, inputs, outputs);
  }
}

}  // namespace mx
