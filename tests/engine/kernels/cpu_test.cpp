#include <gtest/gtest.h>

#include <limits>

#include "backend/backends.h"
#include "base/error.h"
#include "build_config.h"
#include "kernels/cases.h"
#include "runtime/device.h"

namespace mx::test {
namespace {

TEST(CpuKernels, ScalarFunctions) { check_cpu_kernels(scalar_function_cases()); }
TEST(CpuKernels, Map) { check_cpu_kernels(map_cases()); }
TEST(CpuKernels, Rearrange) { check_cpu_kernels(rearrange_cases()); }
TEST(CpuKernels, Sources) { check_cpu_kernels(source_cases()); }
TEST(CpuKernels, Indexing) { check_cpu_kernels(indexing_cases()); }
TEST(CpuKernels, Reduce) { check_cpu_kernels(reduce_cases()); }
TEST(CpuKernels, Statistics) { check_cpu_kernels(statistics_cases()); }
TEST(CpuKernels, Softmax) { check_cpu_kernels(softmax_cases()); }
TEST(CpuKernels, Sample) { check_cpu_kernels(sample_cases()); }
TEST(CpuKernels, Pool) { check_cpu_kernels(pool_cases()); }
TEST(CpuKernels, Boxes) { check_cpu_kernels(box_cases()); }
TEST(CpuKernels, Greedy) { check_cpu_kernels(greedy_cases()); }
TEST(CpuKernels, Conversions) { check_cpu_kernels(conversion_cases()); }
TEST(CpuKernels, IntegerFunctions) { check_cpu_kernels(integer_function_cases()); }
TEST(CpuKernels, Float64Functions) { check_cpu_kernels(float64_function_cases()); }
TEST(CpuKernels, MixedMaps) { check_cpu_kernels(mixed_map_cases()); }
TEST(CpuKernels, TypedAxes) { check_cpu_kernels(typed_axis_cases()); }
TEST(CpuKernels, TypedMovement) { check_cpu_kernels(typed_movement_cases()); }
TEST(CpuKernels, TypedMatMul) { check_cpu_kernels(typed_matmul_cases()); }
TEST(CpuKernels, ThinMatMul) { check_cpu_kernels(thin_matmul_cases()); }

TEST(CpuKernels, Factorize) {
#ifdef MXNET_WITHOUT_LAPACK
  GTEST_SKIP() << "The build has no LAPACK.";
#endif
  check_cpu_kernels(factorize_cases());
}

bool makes_denormals() {
  const volatile float smallest = std::numeric_limits<float>::min();
  const volatile float half = smallest / 2;
  return half != 0;
}

TEST(CpuDevice, FlushesDenormalsOnlyWhileItExecutes) {
  Device& device = device_for(Context{});
  device.execute([] { EXPECT_FALSE(makes_denormals()); });
  EXPECT_TRUE(makes_denormals());
  EXPECT_THROW(device.execute([] { fail(ErrorKind::kArgument, "Stop."); }), Error);
  EXPECT_TRUE(makes_denormals());
}

TEST(CpuDevice, AlignsToCacheLines) {
  Device& device = device_for(Context{});
  for (const size_t bytes : {1, 1000, 5000000}) {
    void* buffer = device.allocate(bytes);
    ASSERT_NE(buffer, nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer) % 64, 0U);
    device.release(buffer);
  }
}

TEST(CpuDevice, KeepsItsInstructionSetWhenAskedForAnUnknownOne) {
  const std::string before = instruction_set();
  EXPECT_EQ(instruction_sets().front(), "baseline");
  EXPECT_THROW(set_instruction_set("mmx"), Error);
  EXPECT_EQ(instruction_set(), before);
}

}  // namespace
}  // namespace mx::test
