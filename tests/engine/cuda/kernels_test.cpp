#include <gmock/gmock.h>

#include "backend/gpu/device.h"
#include "backend/gpu/kernel_text.h"
#include "cuda/stand_in.h"
#include "gpu/cases.h"

namespace mx::gpu::cuda {
namespace {

class CudaKernels : public testing::TestWithParam<int> {};

TEST_P(CudaKernels, CompileWithTheRealNvrtcAndCanBeCaptured) {
  StandIn machine;
  machine.capabilities = {GetParam()};
  const ScopedSetting off("MXNET_CUDA_CUDNN", "0");
  GpuDevice device(machine.open(), DiskCache(""));
  // Nothing is replayed, so no operand is touched.
  const std::vector<Address> operands(kMaxBuffers, Address{device.allocate(4), 0});
  for (const Case& test : kernel_cases()) {
    SCOPED_TRACE(family_name(test.spec.primitive));
    const std::unique_ptr<Kernel> kernel = device.prepare(test.spec);
    const KernelArgs args{operands.data(), operands.data(), operands[0]};
    EXPECT_NE(device.record([&] { kernel->run(args); }), nullptr);
    // The form with 64-bit positions.
    device.plan(test.spec, KernelText::kNarrowLimit + 1);
  }
  EXPECT_GE(machine.loaded_binaries.size(), std::variant_size_v<Primitive>);
  EXPECT_THAT(machine.loaded_binaries, testing::Each("\177ELF"));
}

INSTANTIATE_TEST_SUITE_P(CudaArchitectures, CudaKernels, testing::Values(75, 90, 120));

TEST(CudaCompiler, GivesPtxForACardNewerThanItself) {
  StandIn machine;
  machine.capabilities = {150};
  EXPECT_THAT(machine.open()->compile("extern \"C\" __global__ void nothing() {}"),
              testing::HasSubstr(".target sm_120"));
}

}  // namespace
}  // namespace mx::gpu::cuda
