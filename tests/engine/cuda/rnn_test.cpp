#include <gmock/gmock.h>

#include "backend/gpu/cuda/rnn_descriptors.h"
#include "backend/gpu/device.h"
#include "backend/gpu/kernel_text.h"
#include "cuda/stand_in.h"
#include "error_of.h"
#include "kernels/recurrent_cases.h"

namespace mx::gpu::cuda {
namespace {

using Pass = Recurrent::Pass;
using test::recurrent_examples;
using test::RecurrentExample;
using test::Values;
using testing::HasSubstr;

TEST(CudaRecurrentGradient, CompilesWithTheRealNvrtcAndCanBeCaptured) {
  StandIn machine;
  const ScopedSetting off("MXNET_CUDA_CUDNN", "0");
  GpuDevice device(machine.open(), DiskCache(""));
  // Nothing is replayed, so no operand is touched.
  const std::vector<Address> operands(kMaxBuffers, Address{device.allocate(4), 0});
  const KernelSpec spec = recurrent_examples().back().to_case(Pass::kGradient, {0}).spec;
  for (const int64_t extent : {int64_t{1}, KernelText::kNarrowLimit + 1}) {
    const std::unique_ptr<Kernel> kernel = device.plan(spec, extent);
    const KernelArgs args{operands.data(), operands.data(), operands[0]};
    EXPECT_NE(device.record([&] { kernel->run(args); }), nullptr);
  }
  EXPECT_THAT(machine.loaded_binaries, testing::Each("\177ELF"));
}

#if MXNET_USE_CUDNN
TEST(CudaRealCudnn, AcceptsTheDescriptorsOfRecurrentLayers) {
  const Cudnn& cudnn = real_api().cudnn;
  ASSERT_NE(cudnn.adv.cudnnRNNForward, nullptr);
  for (const RecurrentExample& example : recurrent_examples()) {
    EXPECT_EQ(error_of([&] { RnnDescriptors(cudnn, nullptr, example.layer, false); }), "no error");
  }
  Recurrent wrong;
  wrong.hidden = 0;
  EXPECT_THAT(error_of([&] { RnnDescriptors(cudnn, nullptr, wrong, false); }),
              testing::HasSubstr("CUDNN_STATUS_BAD_PARAM"));
}

class CudaRecurrences : public testing::Test {
 protected:
  /// Runs the case, and then again from a recording, with each operand `shift` bytes into its
  /// buffer. Gives the outputs.
  static std::vector<Values> run(Device& device, const test::KernelCase& c, size_t shift) {
    std::vector<Address> operands;
    for (const Values& values : c.inputs) {
      const std::vector<float> floats(values.begin(), values.end());
      operands.push_back({device.allocate(floats.size() * sizeof(float) + shift), shift});
      device.upload(operands.back(), floats.data(), floats.size() * sizeof(float));
    }
    for (const TensorType& type : c.spec.outputs) {
      operands.push_back({device.allocate(type.bytes() + shift), shift});
    }
    const std::unique_ptr<Kernel> kernel = device.prepare(c.spec);
    const KernelArgs args{
        operands.data(), &operands[c.inputs.size()], {device.allocate(kernel->workspace_bytes())}};
    kernel->run(args);
    const std::unique_ptr<Recording> recording = device.record([&] { kernel->run(args); });
    ensure(recording != nullptr, "the layer can be captured");
    recording->replay();

    std::vector<Values> outputs;
    for (const TensorType& type : c.spec.outputs) {
      std::vector<float> floats(element_count(type.shape));
      device.download(floats.data(), args.outputs[outputs.size()], type.bytes());
      outputs.emplace_back(floats.begin(), floats.end());
    }
    return outputs;
  }

  static void expect_start(const std::vector<Values>& actual, const std::vector<Values>& expected) {
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_THAT(actual[i], testing::Pointwise(testing::DoubleNear(1e-4), expected[i]));
    }
  }

  bool uses_cudnn(const Recurrent& layer = {}) {
    const std::unique_ptr<Runtime> runtime = machine_.open();
    const bool has_kernel = runtime->prepare_recurrent(layer) != nullptr;
    EXPECT_EQ(runtime->recurrent_reserve(layer) > 0, has_kernel);
    return has_kernel;
  }

  /// Why the layer falls back.
  std::string refusal(const Recurrent& layer = {}) {
    const std::vector<std::string> reasons = fallbacks_of([&] { EXPECT_FALSE(uses_cudnn(layer)); });
    EXPECT_LE(reasons.size(), 1U);
    return reasons.empty() ? "" : reasons[0];
  }

  StandIn machine_;
};

TEST_F(CudaRecurrences, EveryPassIsRightAndCanBeRepeated) {
  const ScopedSetting exact("MXNET_CUDA_ALLOW_TF32", "0");
  GpuDevice device(machine_.open(), DiskCache(""));
  for (const RecurrentExample& example : recurrent_examples()) {
    Recurrent layer = example.layer;
    layer.pass = Pass::kTraining;
    const Values blank(device.reserve_floats(layer));
    for (const size_t shift : {size_t{0}, sizeof(float)}) {
      expect_start(run(device, example.to_case(Pass::kInference), shift), example.outputs);
      const std::vector<Values> trained = run(device, example.to_case(layer.pass, blank), shift);
      expect_start(trained, example.outputs);
      expect_start(run(device, example.to_case(Pass::kGradient, trained.back()), shift),
                   example.input_gradients);
    }
  }
  EXPECT_EQ(machine_.kernel_launches, 0);
}

TEST_F(CudaRecurrences, UseTf32WhenConvolutionsDo) {
  const ScopedSetting usual("MXNET_CUDA_ALLOW_TF32", "");
  ASSERT_TRUE(uses_cudnn());
  EXPECT_TRUE(machine_.rnn_allows_tf32);
  const ScopedSetting exact("MXNET_CUDA_ALLOW_TF32", "0");
  ASSERT_TRUE(uses_cudnn());
  EXPECT_FALSE(machine_.rnn_allows_tf32);
}

TEST_F(CudaRecurrences, FallBackWithAReasonForWhatCudnnCannotTakeAsItIs) {
  EXPECT_EQ(refusal({Recurrent::Cell::kGru, Pass::kTraining, 1 << 16, 1 << 15, 2, 3}),
            "recurrent: Batch 32768, steps 65536, inputs 2, units 3: Its sizes are beyond what "
            "cuDNN can describe.");
  machine_.rnn_weight_padding = 16;
  EXPECT_THAT(refusal(), HasSubstr("lays its weights out in another way"));
  machine_.rnn_weight_padding = 0;
  machine_.supports_rnn = false;
  EXPECT_THAT(refusal(), HasSubstr("cudnnSetRNNDescriptor_v8 failed"));
  machine_.supports_rnn = true;
  machine_.does_cudnn_start = false;
  EXPECT_THAT(refusal(), HasSubstr("cuDNN did not start"));
  machine_.does_cudnn_start = true;
  EXPECT_THAT(fallbacks_of([&] { EXPECT_TRUE(uses_cudnn()); }), testing::IsEmpty());
  const ScopedSetting off("MXNET_CUDA_CUDNN", "0");
  EXPECT_EQ(refusal(), "");
}
#endif

}  // namespace
}  // namespace mx::gpu::cuda
