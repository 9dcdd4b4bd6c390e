#include <gmock/gmock.h>

#include "backend/gpu/device.h"
#include "backend/gpu/kernel_text.h"
#include "cuda/stand_in.h"
#include "kernels/families.h"
#include "runtime/host_work.h"

namespace mx::gpu::cuda {
namespace {

using Varies = test::Family::Varies;

class CudaKernels : public testing::TestWithParam<int> {};

TEST_P(CudaKernels, CompileWithTheRealNvrtcAndCanBeCaptured) {
  StandIn machine;
  machine.capabilities = {GetParam()};
  const ScopedSetting off("MXNET_CUDA_CUDNN", "0");
  GpuDevice device(machine.open(), DiskCache(""));
  // Nothing is replayed, so no operand is touched.
  const std::vector<Address> operands(kMaxBuffers, Address{device.allocate(4), 0});
  for (const auto& [name, spec, varies] : test::all_specs()) {
    SCOPED_TRACE(name);
    const std::unique_ptr<Kernel> kernel = device.prepare(spec);
    const KernelArgs args{operands.data(), operands.data(), operands[0]};
    // Work on the host waits for the device, so Program never tries to record it.
    EXPECT_EQ(device.record([&] { kernel->run(args); }) == nullptr, works_on_host(spec.primitive));
    // The form with 64-bit positions. To save time, other types try it on one architecture.
    if (varies == Varies::kShapes || (varies == Varies::kTypes && GetParam() == 90)) {
      device.plan(spec, KernelText::kNarrowLimit + 1);
    }
  }
  EXPECT_GE(machine.loaded_binaries.size(), std::variant_size_v<Primitive>);
  EXPECT_THAT(machine.loaded_binaries, testing::Each("\177ELF"));
}

INSTANTIATE_TEST_SUITE_P(CudaArchitectures, CudaKernels, testing::Values(75, 90, 120));

TEST(CudaCards, HaveBfloat16FromAmpereOn) {
  for (const int capability : {75, 80}) {
    StandIn machine;
    machine.capabilities = {capability};
    const GpuDevice device(machine.open(), DiskCache(""));
    EXPECT_EQ(device.has_precision(Precision::kBfloat16), capability == 80);
  }
}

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
