#include <gmock/gmock.h>

#include "backend/gpu/device.h"
#include "backend/gpu/kernel_text.h"
#include "cuda/stand_in.h"
#include "kernels/families.h"

namespace mx::gpu::cuda {
namespace {

std::vector<KernelSpec> list_specs() {
  std::vector<KernelSpec> specs;
  for (const test::Family& family : test::families()) {
    for (const test::KernelCase& c : family.cases()) specs.push_back(c.spec);
  }
  return specs;
}

const std::vector<KernelSpec>& all_specs() {
  static const std::vector<KernelSpec> specs = list_specs();
  return specs;
}

class CudaKernels : public testing::TestWithParam<int> {};

TEST_P(CudaKernels, CompileWithTheRealNvrtcAndCanBeCaptured) {
  StandIn machine;
  machine.capabilities = {GetParam()};
  const ScopedSetting off("MXNET_CUDA_CUDNN", "0");
  GpuDevice device(machine.open(), DiskCache(""));
  // Nothing is replayed, so no operand is touched.
  const std::vector<Address> operands(kMaxBuffers, Address{device.allocate(4), 0});
  for (const KernelSpec& spec : all_specs()) {
    SCOPED_TRACE(family_name(spec.primitive));
    const std::unique_ptr<Kernel> kernel = device.prepare(spec);
    const KernelArgs args{operands.data(), operands.data(), operands[0]};
    // A factorisation waits for the device, so Program never tries to record one.
    EXPECT_EQ(device.record([&] { kernel->run(args); }) == nullptr,
              std::holds_alternative<Factorize>(spec.primitive));
    // The form with 64-bit positions, on which a formula has no bearing.
    const auto* map = std::get_if<Map>(&spec.primitive);
    if (map == nullptr || map->steps.size() > 1) device.plan(spec, KernelText::kNarrowLimit + 1);
  }
  EXPECT_GE(machine.loaded_binaries.size(), std::variant_size_v<Primitive>);
  EXPECT_THAT(machine.loaded_binaries, testing::Each("\177ELF"));
}

INSTANTIATE_TEST_SUITE_P(CudaArchitectures, CudaKernels, testing::Values(75, 90, 120));

TEST(CudaCompiler, GivesPtxForACardNewerThanItself) {
  StandIn machine;
  machine.capabilities = {150};
  const Compiled compiled =
      machine.open()->compile("extern \"C\" __global__ void nothing() {}", "nothing");
  EXPECT_THAT(compiled.binary, testing::HasSubstr(".target sm_120"));
  EXPECT_THAT(machine.loaded_binaries, testing::ElementsAre(""));
}

}  // namespace
}  // namespace mx::gpu::cuda
