#include <gtest/gtest.h>

#ifdef MXNET_USE_OPENBLAS
#include <cblas.h>
#endif

#include <cstdlib>

#include "backend/backends.h"
#include "backend/cpu/convolution.h"
#include "base/error.h"
#include "base/thread_pool.h"
#include "kernels/cases.h"
#include "kernels/recurrent_cases.h"
#include "runtime/device.h"

namespace mx::test {
namespace {

TEST(CpuKernels, MatMul) { check_cpu_kernels(matmul_cases()); }
TEST(CpuKernels, MatMulEpilogue) { check_cpu_kernels(matmul_epilogue_cases()); }

constexpr auto kDirect = [](const KernelSpec& spec) {
  return cpu::make_direct_convolution(std::get<Convolution>(spec.primitive), spec.may_pack_weights);
};

TEST(CpuKernels, Convolution) { check_cpu_kernels(convolution_cases(), kDirect); }
TEST(CpuKernels, ConvolutionEpilogue) { check_cpu_kernels(convolution_epilogue_cases(), kDirect); }

/// Those of the cases whose kernels would keep their weights packed.
KernelCases with_packing(KernelCases cases,
                         FunctionRef<std::unique_ptr<Kernel>(const KernelSpec&)> make) {
  KernelCases packing;
  for (KernelCase& c : cases) {
    c.spec.may_pack_weights = true;
    if (make(c.spec)->packed_bytes() > 0) packing.push_back(std::move(c));
  }
  return packing;
}

TEST(CpuKernels, MatMulWithSteadyWeights) {
  const auto make = [](const KernelSpec& spec) { return device_for(Context{}).prepare(spec); };
  check_cpu_kernels(with_packing(matmul_cases(), make));
  check_cpu_kernels(with_packing(matmul_epilogue_cases(), make));
}

TEST(CpuKernels, ConvolutionWithSteadyWeights) {
  check_cpu_kernels(with_packing(convolution_cases(), kDirect), kDirect);
}

TEST(CpuKernels, WinogradConvolution) {
  check_cpu_kernels(winograd_cases(), [](const KernelSpec& spec) {
    const auto& op = std::get<Convolution>(spec.primitive);
    EXPECT_TRUE(cpu::admits_winograd(op));
    return cpu::make_winograd_convolution(op);
  });
}

TEST(CpuKernels, WinogradConvolutionOfFewTiles) {
  KernelCases cases;
  for (KernelCase& c : winograd_cases()) {
    if (cpu::admits_few_tiles(std::get<Convolution>(c.spec.primitive)))
      cases.push_back(std::move(c));
  }
  check_cpu_kernels(cases, [](const KernelSpec& spec) {
    return cpu::make_few_tiles_convolution(std::get<Convolution>(spec.primitive));
  });
}

TEST(CpuKernels, Attention) { check_cpu_kernels(attention_cases()); }
TEST(CpuKernels, Recurrent) { check_cpu_kernels(recurrent_cases()); }
TEST(CpuKernels, RecurrentTraining) { check_cpu_kernels(recurrent_training_cases(Context{})); }

TEST(CpuProducts, RefuseAPaddingThatNoMemoryHolds) {
  constexpr int64_t kHuge = int64_t{1} << 30;
  Convolution op;
  op.window.output = {3, 3, 3};
  op.window.stride = op.window.pad = {kHuge, kHuge, kHuge};
  EXPECT_THROW(device_for(Context{}).prepare({op, {{{1}}, {{1}}}, {{{27}}}}), Error);
}

/// A product of ones, prepared so that it goes to the BLAS if there is one.
class BlasProduct : public testing::Test {
 protected:
  static constexpr int64_t kSize = 128;

  void SetUp() override {
    const std::string usual_isa = instruction_set();
    set_instruction_set("baseline");
    const TensorType type{{kSize, kSize}};
    kernel_ = device_for(Context{}).prepare(
        {MatMul{1, kSize, kSize, kSize, false, false, {}}, {type, type}, {type}});
    set_instruction_set(usual_isa);
  }

  bool is_right() {
    std::vector<float> ones(kSize * kSize, 1);
    std::vector<float> result(ones.size());
    const NDArray workspace = NDArray::empty({static_cast<int64_t>(kernel_->workspace_bytes())},
                                             Context{}, DType::kUint8);
    const Address inputs[] = {{ones.data()}, {ones.data()}};
    const Address output{result.data()};
    kernel_->run({inputs, &output, workspace.address()});
    return result == std::vector<float>(result.size(), kSize);
  }

 private:
  std::unique_ptr<Kernel> kernel_;
};

TEST_F(BlasProduct, RunsInAForkedChild) {
  ASSERT_TRUE(is_right());
  stop_threads();
  EXPECT_EXIT(std::_Exit(is_right() ? 0 : 1), testing::ExitedWithCode(0), "");
}

#ifdef MXNET_USE_OPENBLAS
TEST_F(BlasProduct, LeavesTheThreadSettingAsItWas) {
  const int usual_threads = openblas_get_num_threads();
  openblas_set_num_threads(2);
  const int before = openblas_get_num_threads();
  EXPECT_TRUE(is_right());
  EXPECT_EQ(openblas_get_num_threads(), before);
  openblas_set_num_threads(usual_threads);
}
#endif

}  // namespace
}  // namespace mx::test
