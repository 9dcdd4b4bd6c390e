#include <utility>

#include "backend/gpu/families.h"
#include "runtime/host_work.h"

namespace mx::gpu {
namespace {

/// Waits for the queue, works on copies in host memory, and sends the results back.
class HostKernel final : public Kernel {
 public:
  HostKernel(Runtime& runtime, KernelSpec spec) : runtime_(runtime), spec_(std::move(spec)) {}

  void run(const KernelArgs& args) override {
    std::vector<std::vector<std::byte>> copies;
    std::vector<const void*> inputs(spec_.inputs.size());
    std::vector<void*> outputs(spec_.outputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      void* copy = copies.emplace_back(spec_.inputs[i].bytes()).data();
      runtime_.download(copy, args.inputs[i], spec_.inputs[i].bytes());
      inputs[i] = copy;
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = copies.emplace_back(spec_.outputs[i].bytes()).data();
    }
    run_on_host(spec_, inputs, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      runtime_.upload(args.outputs[i], outputs[i], spec_.outputs[i].bytes());
    }
  }

 private:
  Runtime& runtime_;
  KernelSpec spec_;
};

}  // namespace

void add_steps(Plan& plan, const Factorize& /*factorize*/, const KernelSpec& spec) {
  plan.delegate(std::make_shared<HostKernel>(plan.runtime(), spec));
}

void add_steps(Plan& plan, const Greedy& /*greedy*/, const KernelSpec& spec) {
  plan.delegate(std::make_shared<HostKernel>(plan.runtime(), spec));
}

}  // namespace mx::gpu
