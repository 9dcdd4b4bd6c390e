// The stand-in must notice what a card would, or the tests that rely on it prove nothing.

#include "cuda/stand_in.h"

#include <gmock/gmock.h>

#include <numeric>

#include "base/text.h"
#include "error_of.h"

namespace mx::gpu::cuda {
namespace {

using testing::Each;
using testing::HasSubstr;

constexpr int kCount = 2 * kGroupSize;

class CudaStandIn : public testing::Test {
 protected:
  CudaStandIn() : runtime_(machine_.open()), x_{runtime_->allocate(kCount * sizeof(float)), 0} {
    std::iota(numbers_.begin(), numbers_.end(), 0.0f);
    runtime_->upload(x_, numbers_.data(), kCount * sizeof(float));
  }

  /// The body sees x, the float p, its thread t and its position i.
  void compile(const char* body) {
    const std::string source = text(
        "extern \"C\" __global__ void kernel(float* x, float p) {\n"
        "const int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;\n",
        body, "}");
    function_ = runtime_->compile(source, "kernel").function;
  }
  void launch(const float& parameter) { function_->launch(2, &x_, 1, &parameter, sizeof(float)); }

  std::vector<float> result() {
    std::vector<float> values(kCount);
    runtime_->download(values.data(), x_, kCount * sizeof(float));
    return values;
  }

  std::vector<float> reversed_in_blocks() const {
    std::vector<float> values = numbers_;
    std::reverse(values.begin(), values.begin() + kGroupSize);
    std::reverse(values.begin() + kGroupSize, values.end());
    return values;
  }

  StandIn machine_;
  std::unique_ptr<Runtime> runtime_;
  Address x_;
  std::vector<float> numbers_ = std::vector<float>(kCount);
  std::unique_ptr<Function> function_;
};

TEST_F(CudaStandIn, ThreadsMeetAtABarrierOverSharedMemory) {
  compile("__shared__ float s[256]; s[t] = x[i]; __syncthreads(); x[i] = s[255 - t];");
  launch(0);
  EXPECT_EQ(result(), reversed_in_blocks());
}

TEST_F(CudaStandIn, AMissingBarrierSpoilsTheResult) {
  compile("__shared__ float s[256]; s[t] = x[i]; x[i] = s[255 - t];");
  launch(0);
  EXPECT_THAT(result(), testing::Contains(testing::IsNan()).Times(kGroupSize));
}

TEST_F(CudaStandIn, ThreadsAtDifferentBarriersFail) {
  compile("if (t < 7) { __syncthreads(); x[i] = p; } else { __syncthreads(); }");
  launch(0);
  EXPECT_THAT(error_of([&] { result(); }), HasSubstr("CUDA_ERROR_LAUNCH_FAILED"));
}

TEST_F(CudaStandIn, KernelsRunLateAndInOrderWithTheArgumentsOfTheirLaunch) {
  runtime_->wait();
  compile("x[i] = 10 * (x[i] == i ? 0 : x[i]) + p + 1000;");
  float parameter = 1;
  launch(parameter);
  parameter = 2;
  launch(parameter);
  parameter = 3;
  EXPECT_EQ(static_cast<const float*>(x_.buffer)[5], 5);
  EXPECT_THAT(result(), Each(11012));
}

TEST_F(CudaStandIn, AGraphKeepsItsArgumentsEvenWhenTheyHaveGoneStale) {
  compile("x[i] = p;");
  float parameter = 1;
  const std::unique_ptr<Recording> recording = runtime_->record([&] { launch(parameter); });
  parameter = 2;
  recording->replay();
  EXPECT_THAT(result(), Each(1));

  runtime_->release(x_.buffer);
  x_.buffer = runtime_->allocate(kCount * sizeof(float));
  EXPECT_THAT(result(), Each(testing::IsNan()));
  recording->replay();
  EXPECT_THAT(error_of([&] { result(); }), HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS"));
}

}  // namespace
}  // namespace mx::gpu::cuda
