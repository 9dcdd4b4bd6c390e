#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "backend/backends.h"
#include "backend/gpu/device.h"
#include "backend/gpu/kernel_text.h"
#include "error_of.h"
#include "kernels/cases.h"
#include "kernels/families.h"
#include "kernels/recurrent_cases.h"
#include "scoped_setting.h"

// Drivers keep their compilers' memory until the process ends.
// NOLINTNEXTLINE(clang-diagnostic-reserved-identifier): the sanitizer chose the name.
extern "C" const char* __lsan_default_suppressions() {
  return "leak:libpocl\nleak:libLLVM\nleak:libclang-cpp\nleak:libclblast\n";
}

namespace mx::gpu {
namespace {

constexpr Context kGpu{DeviceType::kGpu, 0};

class Gpu : public testing::Test {
 protected:
  void SetUp() override {
    if (survey().devices.empty() && std::getenv("MXNET_GPU_BACKEND") == nullptr) {
      GTEST_SKIP() << "There is no GPU. MXNET_GPU_BACKEND=opencl admits PoCL.";
    }
  }
  void TearDown() override { finish_work(); }

 private:
  /// The references are met to float32's precision.
  ScopedSetting exact_{"MXNET_CUDA_ALLOW_TF32", "0"};
};

class GpuKernels : public Gpu, public testing::WithParamInterface<test::Family> {};

TEST_P(GpuKernels, AgreeWithTheReference) { test::check_kernels(GetParam().cases(), kGpu); }

TEST_P(GpuKernels, AgreeInTheirFormForHugeArrays) {
  auto& device = static_cast<GpuDevice&>(device_for(kGpu));
  test::KernelCases cases = test::few_of(GetParam().cases());
  if (GetParam().varies == test::Family::Varies::kFormulas) cases.resize(1);
  for (const test::KernelCase& c : cases) {
    test::check_kernel(c, *device.plan(c.spec, KernelText::kNarrowLimit + 1), kGpu);
  }
}

INSTANTIATE_TEST_SUITE_P(Families, GpuKernels, testing::ValuesIn(test::families()),
                         testing::PrintToStringParamName());

TEST_F(Gpu, TrainsRecurrentLayers) {
  test::check_kernels(test::recurrent_training_cases(kGpu), kGpu);
}

/// The case with bfloat16 inputs, and with room for their rounding.
test::KernelCase in_bfloat16(test::KernelCase c, DType result) {
  for (TensorType& input : c.spec.inputs) input.dtype = DType::kBfloat16;
  c.spec.outputs[0].dtype = result;
  double largest = 1;
  for (const double value : c.expected[0]) largest = std::max(largest, std::fabs(value));
  c.absolute = largest / 64;
  return c;
}

bool has_bfloat16() { return device_for(kGpu).has_precision(Precision::kBfloat16); }

TEST_F(Gpu, MultipliesAndConvolvesInBfloat16) {
  if (!has_bfloat16()) GTEST_SKIP() << "The card has no bfloat16.";
  test::KernelCases cases;
  for (const test::KernelCase& c : test::few_of(test::matmul_cases())) {
    cases.push_back(in_bfloat16(c, DType::kBfloat16));
    cases.push_back(in_bfloat16(c, DType::kFloat32));
  }
  for (const test::KernelCase& c : test::few_of(test::convolution_cases())) {
    cases.push_back(in_bfloat16(c, DType::kBfloat16));
  }
  test::check_kernels(cases, kGpu);
}

TEST_F(Gpu, MovesPacksOfBfloat16AtAnyAddress) {
  // Rows of 0 to 7, each times the number of its row, plus the number of the column.
  const Shape shape{30, 8};
  test::Values x;
  test::Values rows;
  test::Values y;
  for (int i = 0; i < 240; ++i) {
    const int row = i / 8;
    if (i % 8 == 0) rows.push_back(row);
    x.push_back(i % 8);
    y.push_back(i % 8 * (row + 1));
  }
  const Map map{{}, {{Fn::multiply_add, {0, 1, 2}}, {Fn::identity, {3}, DType::kBfloat16}}, {3, 4}};
  const TensorType narrow{shape, DType::kBfloat16};
  test::check_kernels({{"packs",
                        {map, {narrow, {{30, 1}}, {{8}}}, {{shape}, narrow}},
                        {x, rows, {0, 1, 2, 3, 4, 5, 6, 7}},
                        {y, y}}},
                      kGpu);
}

TEST_F(Gpu, ConvolvesMorePatchesThanItUnfoldsAtOnce) {
  // Each image is its own number throughout, and the filter is ones, so the sums are easy to state.
  constexpr int64_t kImages = 3;
  constexpr int64_t kTaps = 3000;
  constexpr int64_t kWindows = 4001;
  const auto numbered = [](int64_t width, double factor) {
    test::Values values;
    for (int image = 1; image <= kImages; ++image)
      values.insert(values.end(), width, image * factor);
    return values;
  };
  const int64_t width = kWindows + kTaps - 1;
  Convolution op;
  op.window = {kImages, {1, 1, width}, {1, 1, kWindows}, {1, 1, kTaps}};
  const TensorType x{{kImages, width}};
  const TensorType y{{kImages, kWindows}};
  const test::KernelCase forward{"forward",
                                 {op, {x, {{kTaps}}}, {y}},
                                 {numbered(width, 1), test::Values(kTaps, 1)},
                                 {numbered(kWindows, kTaps)}};
  op.pass = Convolution::Pass::kWeightGradient;
  const test::KernelCase backward{"weight gradient",
                                  {op, {y, x}, {{{kTaps}}}},
                                  {numbered(kWindows, 1), numbered(width, 1)},
                                  {test::Values(kTaps, (1 + 4 + 9) * kWindows)}};
  test::check_kernels({forward, backward}, kGpu);
  if (has_bfloat16()) test::check_kernels({in_bfloat16(backward, DType::kBfloat16)}, kGpu);
}

TEST_F(Gpu, AProductBeyondClblastsReachIsRefused) {
  if (survey().chosen != "opencl") GTEST_SKIP() << "The limit is CLBlast's.";
  const NDArray array = NDArray::zeros({4}, kGpu);
  Runtime& runtime = static_cast<GpuDevice&>(device_for(kGpu)).active();
  const auto product = runtime.prepare_gemm({1, 1, 1, 1, false, false, {1}, {1}, {1}});
  const Address operands[] = {array.address(), array.address() + (size_t{8} << 30)};
  EXPECT_THAT(error_of([&] {
                product->run({operands, operands, {}});
              }),
              testing::HasSubstr("8 GiB"));
  EXPECT_LT(runtime.memory_rules().largest_arena_buffer, size_t{8} << 30);
}

TEST_F(Gpu, AnUploadsSourceMayBeReusedAtOnce) {
  const NDArray rows = NDArray::empty({600, 3}, kGpu);
  std::vector<float> row;
  std::vector<float> expected;
  for (int i = 0; i < 600; ++i) {
    row.assign(3, static_cast<float>(i));
    rows.rows(i, i + 1).write(row.data(), DType::kFloat32);
    expected.insert(expected.end(), row.begin(), row.end());
  }
  EXPECT_EQ(rows.to_vector(), expected);
}

}  // namespace
}  // namespace mx::gpu
