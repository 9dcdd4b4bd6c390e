#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <random>

#include "backend/backends.h"
#include "backend/gpu/device.h"
#include "backend/gpu/kernel_text.h"
#include "base/text.h"
#include "gpu/cases.h"

// Drivers keep their compilers' memory until the process ends.
extern "C" const char* __lsan_default_suppressions() {  // NOLINT(bugprone-reserved-identifier)
  return "leak:libpocl\nleak:libLLVM\nleak:libclang-cpp\nleak:libclblast\n";
}

namespace mx::gpu {
namespace {

using Bytes = std::vector<unsigned char>;
constexpr Context kGpu{DeviceType::kGpu, 0};

double draw(Values values, bool is_index, std::mt19937& random) {
  const double unit = std::uniform_real_distribution(-1.0, 1.0)(random);
  if (is_index) {
    const double odd[] = {NAN, -1e9, 1e9, -0.5};
    return random() % 10 == 0 ? odd[random() % 4] : 60 * unit * unit * unit * unit;
  }
  if (values == Values::kNearOne) return 1 + unit / 1000;
  if (values == Values::kFarMean) return 1e4 + unit;
  if (values == Values::kWithNaN && random() % 20 == 0) return NAN;
  return values == Values::kTied || values == Values::kWithNaN ? std::round(2 * unit) : 2 * unit;
}

std::vector<Bytes> draw_inputs(const Case& test) {
  std::mt19937 random(1);
  std::vector<Bytes> inputs;
  for (const TensorType& type : test.spec.inputs) {
    const bool is_index = test.values == Values::kIndices && inputs.size() == 1;
    Bytes& bytes = inputs.emplace_back(type.bytes());
    if (test.values == Values::kRawBytes) {
      for (unsigned char& byte : bytes) byte = static_cast<unsigned char>(random());
      continue;
    }
    std::vector<double> values(static_cast<size_t>(element_count(type.shape)));
    for (double& value : values) value = draw(test.values, is_index, random);
    convert(values.data(), DType::kFloat64, bytes.data(), type.dtype, element_count(type.shape));
  }
  return inputs;
}

/// Runs a kernel with each operand between two guard elements, which must come back untouched.
std::vector<Bytes> run(Kernel& kernel, Context context, const KernelSpec& spec,
                       const std::vector<Bytes>& inputs) {
  constexpr unsigned char kGuard = 0xFF;
  Device& target = device_for(context);
  std::vector<NDArray> arrays;
  const auto place = [&](size_t bytes, size_t margin) {
    const Bytes filling(bytes + 2 * margin, kGuard);
    arrays.push_back(
        NDArray::empty({static_cast<int64_t>(filling.size())}, context, DType::kUint8));
    arrays.back().write(filling.data(), DType::kUint8);
    return arrays.back().address() + margin;
  };
  std::vector<Address> from;
  std::vector<Address> to;
  for (const TensorType& type : spec.outputs)
    to.push_back(place(type.bytes(), size_of(type.dtype)));
  for (size_t i = 0; i < inputs.size(); ++i) {
    from.push_back(place(inputs[i].size(), size_of(spec.inputs[i].dtype)));
    target.upload(from[i], inputs[i].data(), inputs[i].size());
  }
  const Address workspace = place(kernel.workspace_bytes(), 256);
  target.execute([&] { kernel.run({from.data(), to.data(), workspace}); });

  std::vector<Bytes> outputs;
  for (size_t i = 0; i < to.size(); ++i) {
    Bytes& bytes = outputs.emplace_back(arrays[i].bytes());
    arrays[i].read(bytes.data(), DType::kUint8);
    const auto margin = static_cast<ptrdiff_t>(size_of(spec.outputs[i].dtype));
    EXPECT_EQ(Bytes(bytes.begin(), bytes.begin() + margin), Bytes(margin, kGuard));
    EXPECT_EQ(Bytes(bytes.end() - margin, bytes.end()), Bytes(margin, kGuard));
    bytes = Bytes(bytes.begin() + margin, bytes.end() - margin);
  }
  return outputs;
}

std::vector<double> as_doubles(const Bytes& bytes, DType dtype) {
  std::vector<double> values(bytes.size() / size_of(dtype));
  convert(bytes.data(), dtype, values.data(), DType::kFloat64, static_cast<int64_t>(values.size()));
  return values;
}

void expect_close(const Bytes& actual, const Bytes& expected, DType dtype, double tolerance) {
  if (actual == expected) return;
  ASSERT_TRUE(dtype == DType::kFloat32 || dtype == DType::kFloat64 || dtype == DType::kFloat16);
  const std::vector<double> got = as_doubles(actual, dtype);
  const std::vector<double> wanted = as_doubles(expected, dtype);
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    ASSERT_NEAR(got[i], wanted[i], tolerance * (1 + std::fabs(wanted[i]))) << "at element " << i;
  }
}

std::vector<Bytes> on_cpu(const KernelSpec& spec, const std::vector<Bytes>& inputs) {
  if (!std::holds_alternative<Cast>(spec.primitive)) {
    return run(*device_for({}).prepare(spec), {}, spec, inputs);
  }
  // A CPU kernel would flush denormals.
  Bytes output(spec.outputs[0].bytes());
  convert(inputs[0].data(), spec.inputs[0].dtype, output.data(), spec.outputs[0].dtype,
          element_count(spec.outputs[0].shape));
  return {output};
}

void compare_cases(FunctionRef<std::unique_ptr<Kernel>(const KernelSpec&)> prepare) {
  int number = 0;
  for (const Case& test : kernel_cases()) {
    const KernelSpec& spec = test.spec;
    SCOPED_TRACE(text(family_name(spec.primitive), ", case ", number++));
    const std::unique_ptr<Kernel> kernel = prepare(spec);
    if (!kernel) continue;
    const std::vector<Bytes> inputs = draw_inputs(test);
    const std::vector<Bytes> actual = run(*kernel, kGpu, spec, inputs);
    const std::vector<Bytes> expected = on_cpu(spec, inputs);
    for (size_t i = 0; i < actual.size(); ++i) {
      SCOPED_TRACE(text("output ", i));
      expect_close(actual[i], expected[i], spec.outputs[i].dtype, test.tolerance);
    }
  }
}

class Gpu : public testing::Test {
 protected:
  void SetUp() override {
    if (survey().devices.empty() && std::getenv("MXNET_GPU_BACKEND") == nullptr) {
      GTEST_SKIP() << "There is no GPU. MXNET_GPU_BACKEND=opencl admits PoCL.";
    }
  }
  void TearDown() override { finish_work(); }
};

TEST_F(Gpu, KernelsAgreeWithTheCpu) {
  compare_cases([](const KernelSpec& spec) { return device_for(kGpu).prepare(spec); });
}

TEST_F(Gpu, KernelsForHugeArraysAgreeWithTheCpu) {
  compare_cases([](const KernelSpec& spec) -> std::unique_ptr<Kernel> {
    // Neither formulas nor element types have a bearing on positions.
    const auto* map = std::get_if<Map>(&spec.primitive);
    if ((map != nullptr && map->constants.empty()) || spec.outputs[0].dtype != DType::kFloat32) {
      return nullptr;
    }
    return static_cast<GpuDevice&>(device_for(kGpu)).plan(spec, KernelText::kNarrowLimit + 1);
  });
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
