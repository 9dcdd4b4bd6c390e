// Which of cuDNN's plans a convolution gets.

#include <gmock/gmock.h>

#include <filesystem>
#include <random>

#include "base/text.h"
#include "cuda/stand_in.h"
#include "error_of.h"

#if MXNET_USE_CUDNN
namespace mx::gpu::cuda {
namespace {

using Pass = Convolution::Pass;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int kTf32 = CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
constexpr int kNone = -1;
const Window kFlat{2, {1, 9, 8}, {1, 5, 4}, {1, 3, 3}, {1, 2, 2}, {1, 1, 1}, {0, 1, 1}};
const Window kDeep{1, {3, 3, 3}, {2, 2, 2}, {2, 2, 2}};

class CudaPlans : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder_); }

  /// The engine that runs the convolution, in what is as good as a new process.
  int64_t chosen(Pass pass = Pass::kForward, const Window& window = kFlat) {
    const std::unique_ptr<Runtime> runtime = machine_.open(is_cached_ ? folder_ : "");
    const std::unique_ptr<Kernel> kernel =
        runtime->prepare_convolution({pass, window, 9, 5, 1, {}}, DType::kFloat32);
    if (!kernel) return kNone;
    machine_.total_bytes = size_t{1} << 30;
    const std::vector<Address> operands(2, Address{runtime->allocate(1 << 16), 0});
    kernel->run({operands.data(), operands.data(), operands[0]});
    runtime->wait();
    return machine_.last_engine;
  }

  StandIn machine_;
  std::string folder_ = text(testing::TempDir(), "plans ", std::random_device()());
  bool is_cached_ = false;
  ScopedSetting tf32_{"MXNET_CUDA_ALLOW_TF32", ""};
  ScopedSetting determinism_{"MXNET_ENFORCE_DETERMINISM", ""};
};

TEST_F(CudaPlans, TheFastestOfTheFirstFiveThatWorkWins) {
  machine_.engines = {{10, 1, {}, 0, true, false},
                      {11, 1, {}, 0, false},
                      {12, 1, {}, int64_t{1} << 40},
                      {13, 9},
                      {14, 7, {}, 4096},
                      {15, 8},
                      {16, 9},
                      {17, 5, {}, 64},
                      {18, 1}};
  EXPECT_THAT(fallbacks_of([&] { EXPECT_EQ(chosen(), 17); }), IsEmpty());
}

TEST_F(CudaPlans, ByDefaultNoTimingCanChangeAResult) {
  machine_.engines = {
      {1, 1, {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC}}, {2, 9}, {3, 2, {kTf32}}, {4, 5}};
  EXPECT_EQ(chosen(), 4);
  const ScopedSetting lifted("MXNET_ENFORCE_DETERMINISM", "0");
  EXPECT_EQ(chosen(), 1);
  machine_.engines[0].milliseconds = 3;
  EXPECT_EQ(chosen(), 3);
}

TEST_F(CudaPlans, PrecisionIsLoweredOnlyAsTheSettingsAllow) {
  machine_.engines = {{1, 1, {CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS}}, {2, 2, {kTf32}}, {3, 3}};
  EXPECT_EQ(chosen(), 2);
  const ScopedSetting exact("MXNET_CUDA_ALLOW_TF32", "0");
  EXPECT_EQ(chosen(), 3);
}

TEST_F(CudaPlans, AChoiceIsKeptUntilItFailsOrItsConditionsChange) {
  is_cached_ = true;
  machine_.engines = {{1, 3}, {2, 1}, {3, 2}};
  EXPECT_EQ(chosen(), 2);
  machine_.engines[1].milliseconds = 9;
  machine_.plans_built = 0;
  EXPECT_EQ(chosen(), 2);
  EXPECT_EQ(machine_.plans_built, 1);
  EXPECT_EQ(chosen(Pass::kDataGradient), 3);
  {
    const ScopedSetting lifted("MXNET_ENFORCE_DETERMINISM", "0");
    EXPECT_EQ(chosen(), 3);
  }
  ++machine_.cudnn_version;
  EXPECT_EQ(chosen(), 3);
  machine_.engines[2].runs = false;
  EXPECT_EQ(chosen(), 1);
}

TEST_F(CudaPlans, APassingFailureDoesNotDecideTheRoundingOfLaterRuns) {
  is_cached_ = true;
  machine_.engines = {{1, 2, {kTf32}, 0, true, false}, {2, 1}};
  EXPECT_EQ(chosen(), 2);
  machine_.engines[0].runs = true;
  EXPECT_EQ(chosen(), 1);
}

TEST_F(CudaPlans, FaultyEnginesAreLeftOutWhereTheyAreFaulty) {
  const auto uses = [&](int64_t engine, int capability, size_t version, Pass pass,
                        const Window& window = kFlat) {
    machine_.engines = {{engine, 1}, {0, 2}};
    machine_.capabilities = {capability};
    machine_.cudnn_version = version;
    return chosen(pass, window) == engine;
  };
  EXPECT_FALSE(uses(58, 120, 92300, Pass::kForward));
  EXPECT_TRUE(uses(58, 120, 92299, Pass::kForward));
  EXPECT_TRUE(uses(58, 90, 92800, Pass::kForward));
  EXPECT_TRUE(uses(63, 120, 92800, Pass::kForward));
  EXPECT_FALSE(uses(63, 120, 92800, Pass::kDataGradient));
  EXPECT_FALSE(uses(63, 120, 92800, Pass::kWeightGradient));
  EXPECT_FALSE(uses(5, 86, 92301, Pass::kForward));
  EXPECT_TRUE(uses(5, 86, 92400, Pass::kForward));
  EXPECT_FALSE(uses(23, 90, 91002, Pass::kForward, kDeep));
  EXPECT_TRUE(uses(23, 90, 91002, Pass::kForward));
  EXPECT_FALSE(uses(23, 90, 92800, Pass::kDataGradient, kDeep));
}

TEST_F(CudaPlans, WithNoRoomForATrialTheFirstServesAndIsNotKept) {
  is_cached_ = true;
  machine_.engines = {{1, 2}, {2, 1}};
  machine_.total_bytes = 6000;
  EXPECT_EQ(chosen(), 1);
  EXPECT_EQ(chosen(), 2);
}

TEST_F(CudaPlans, ATrialGivesItsMemoryBack) {
  machine_.engines = {{1, 2, {}, 64}, {2, 1, {}, 128}};
  EXPECT_NE(
      machine_.open()->prepare_convolution({Pass::kForward, kFlat, 9, 5, 1, {}}, DType::kFloat32),
      nullptr);
  EXPECT_THAT(machine_.buffers, IsEmpty());
}

TEST_F(CudaPlans, ARefusalIsCountedWithItsReasonAndIsNotPermanent) {
  const std::unique_ptr<Runtime> runtime = machine_.open();
  const auto prepare = [&] {
    runtime->prepare_convolution({Pass::kForward, kFlat, 9, 5, 1, {}}, DType::kFloat32);
  };
  machine_.engines[0].is_supported = false;
  EXPECT_THAT(fallbacks_of(prepare),
              ElementsAre("convolution: Forward pass, batch 2, images 8 x 9, channels 9 to 5, "
                          "groups 1, kernel 3 x 3, stride 2 x 2, dilation 1 x 1, padding 1 x 1: "
                          "cuDNN has no plan for it that the settings allow."));
  machine_.engines = {{0, 1, {}, 0, true, false}};
  EXPECT_THAT(fallbacks_of(prepare), ElementsAre(HasSubstr("cudnnBackendExecute failed")));
  machine_.engines[0].runs = true;
  EXPECT_THAT(fallbacks_of(prepare), IsEmpty());
}

TEST_F(CudaPlans, AMissingCudnnIsCountedUnlessItIsSwitchedOff) {
  machine_.cudnn_cuda_version = 12000;
  const auto falls_back = [&] { EXPECT_EQ(chosen(), kNone); };
  EXPECT_THAT(fallbacks_of(falls_back), ElementsAre(HasSubstr("no cuDNN that this card can use")));
  const ScopedSetting off("MXNET_CUDA_CUDNN", "0");
  EXPECT_THAT(fallbacks_of(falls_back), IsEmpty());
}

TEST_F(CudaPlans, AFailedCardIsAnErrorAndNoFallback) {
  machine_.failure = CUDA_ERROR_ILLEGAL_ADDRESS;
  EXPECT_THAT(error_of([&] { chosen(); }), HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS"));
}

}  // namespace
}  // namespace mx::gpu::cuda
#endif
