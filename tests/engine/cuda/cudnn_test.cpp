#include <gmock/gmock.h>

#include "backend/gpu/cuda/descriptors.h"
#include "base/host.h"
#include "cuda/stand_in.h"
#include "error_of.h"
#include "kernels/cases.h"

#if MXNET_USE_CUDNN
namespace mx::gpu::cuda {
namespace {

/// Each pass of small layers: strided and padded, depthwise, grouped and dilated in 3-D, and 1 x 1.
std::vector<KernelSpec> convolution_specs() {
  const Window padded{2, {1, 9, 8}, {1, 5, 4}, {1, 3, 3}, {1, 2, 2}, {1, 1, 1}, {0, 1, 1}};
  const Window dilated{3, {3, 7, 9}, {2, 7, 3}, {2, 3, 2}, {1, 1, 3}, {1, 2, 2}, {0, 2, 0}};
  const auto forward = Convolution::Pass::kForward;
  std::vector<KernelSpec> specs;
  for (const Convolution& layer :
       {Convolution{forward, padded, 9, 5, 1, {}}, Convolution{forward, padded, 4, 4, 4, {}},
        Convolution{forward, dilated, 4, 6, 2, {}},
        Convolution{forward, {2, {1, 4, 5}, {1, 4, 5}}, 6, 4, 1, {}}}) {
    for (const test::KernelCase& c : test::convolution_passes(layer)) specs.push_back(c.spec);
  }
  return specs;
}

Convolution convolution_of(const KernelSpec& spec) { return std::get<Convolution>(spec.primitive); }

TEST(CudaRealCudnn, AcceptsTheDescriptorsOfEveryPass) {
  const Cudnn& cudnn = real_api().cudnn;
  ASSERT_NE(cudnn.cudnnBackendFinalize, nullptr);
  for (const KernelSpec& spec : convolution_specs()) {
    ASSERT_TRUE(is_describable(convolution_of(spec)));
    for (const DType dtype : {DType::kFloat32, DType::kBfloat16}) {
      EXPECT_EQ(error_of([&] { describe_convolution(cudnn, convolution_of(spec), dtype); }),
                "no error");
    }
  }
}

TEST(CudaRealCudnn, ChecksThem) {
  Convolution wrong = convolution_of(convolution_specs()[0]);
  ++wrong.window.output[2];
  EXPECT_FALSE(is_describable(wrong));
  EXPECT_THAT(error_of([&] { describe_convolution(real_api().cudnn, wrong, DType::kFloat32); }),
              testing::HasSubstr("CUDNN_STATUS_BAD_PARAM"));
}

/// Between MXNet's layout of weights and channels-last, which the runtime is given.
std::vector<float> transposed_filters(const std::vector<float>& from,
                                      const Convolution& convolution) {
  const int64_t channels = convolution.in_channels / convolution.groups;
  const int64_t taps = static_cast<int64_t>(from.size()) / convolution.out_channels / channels;
  std::vector<float> to(from.size());
  for (int64_t i = 0; i < static_cast<int64_t>(from.size()); ++i) {
    to[i / (taps * channels) * taps * channels + i % taps * channels + i / taps % channels] =
        from[i];
  }
  return to;
}

class CudaConvolutions : public testing::Test {
 protected:
  /// Compares with the CPU, with each operand `shift` bytes into its buffer.
  void expect_right(Runtime& runtime, const KernelSpec& spec, size_t shift = 0) {
    const Convolution convolution = convolution_of(spec);
    const bool gives_weights = convolution.pass == Convolution::Pass::kWeightGradient;
    std::vector<NDArray> arrays;
    std::vector<Address> on_cpu;
    std::vector<Address> on_card;
    for (const TensorType& type : {spec.inputs[0], spec.inputs[1], spec.outputs[0]}) {
      const NDArray& array = arrays.emplace_back(NDArray::empty(type.shape));
      array.write(test::noise(array.size(), arrays.size()).data(), DType::kFloat64);
      std::vector<float> values = array.to_vector();
      if (arrays.size() == 2 && !gives_weights) values = transposed_filters(values, convolution);
      on_cpu.push_back(array.address());
      on_card.push_back({runtime.allocate(array.bytes() + shift), shift});
      runtime.upload(on_card.back(), values.data(), array.bytes());
    }
    const auto reference = device_for({}).prepare(spec);
    const NDArray scratch = NDArray::empty({static_cast<int64_t>(reference->workspace_bytes())});
    reference->run({on_cpu.data(), &on_cpu[2], scratch.address()});
    std::vector<float> expected = arrays[2].to_vector();
    if (gives_weights) expected = transposed_filters(expected, convolution);

    const auto kernel = runtime.prepare_convolution(convolution, DType::kFloat32);
    ASSERT_NE(kernel, nullptr);
    const KernelArgs args{
        on_card.data(), &on_card[2], {runtime.allocate(kernel->workspace_bytes() + 1)}};
    kernel->run(args);
    runtime.zero(on_card[2], arrays[2].bytes());
    const auto recording = runtime.record([&] { kernel->run(args); });
    ASSERT_NE(recording, nullptr);
    recording->replay();
    std::vector<float> actual(expected.size());
    runtime.download(actual.data(), on_card[2], arrays[2].bytes());
    EXPECT_THAT(actual, testing::Pointwise(testing::FloatNear(1e-4f), expected));
  }

  bool uses_cudnn() {
    return machine_.open()->prepare_convolution(convolution_of(convolution_specs()[0]),
                                                DType::kFloat32) != nullptr;
  }

  StandIn machine_;
};

TEST_F(CudaConvolutions, DescriptorsMeanWhatTheCpuComputesAndPlansAreKept) {
  const auto runtime = machine_.open();
  const std::vector<KernelSpec> specs = convolution_specs();
  for (const KernelSpec& spec : specs) {
    expect_right(*runtime, spec);
    expect_right(*runtime, spec, sizeof(float));
  }
  EXPECT_EQ(machine_.plans_built, static_cast<int>(specs.size()));
}

TEST_F(CudaConvolutions, FallBackWithAWarningIfCudnnDoesNotStart) {
  static std::string warning;
  Host host;
  host.warn = [](const std::string& message) { warning = message; };
  set_host(host);
  machine_.does_cudnn_start = false;
  EXPECT_FALSE(uses_cudnn());
  set_host({});
  EXPECT_THAT(warning, testing::HasSubstr("cudnnCreate failed"));
}

}  // namespace
}  // namespace mx::gpu::cuda
#endif
