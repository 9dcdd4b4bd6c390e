#include <gmock/gmock.h>

#include <numeric>

#include "backend/gpu/device.h"
#include "cuda/stand_in.h"
#include "error_of.h"

namespace mx::gpu::cuda {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::StartsWith;

class CudaRuntime : public testing::Test {
 protected:
  Runtime& runtime() {
    if (!runtime_) runtime_ = machine_.open();
    return *runtime_;
  }
  Address put(const std::vector<float>& values) {
    const Address address{runtime().allocate(values.size() * sizeof(float)), 0};
    runtime().upload(address, values.data(), values.size() * sizeof(float));
    return address;
  }
  std::vector<float> get(Address address, size_t count) {
    std::vector<float> values(count);
    runtime().download(values.data(), address, count * sizeof(float));
    return values;
  }

  /// Uploads to one place again and again from one reused buffer, copying an element aside each
  /// time.
  void expect_uploads_in_order(size_t count, int rounds) {
    std::vector<float> source(count);
    const Address target = put(source);
    const Address seen = put(std::vector<float>(rounds));
    std::vector<float> expected(rounds);
    std::iota(expected.begin(), expected.end(), 1.0f);
    for (int round = 0; round < rounds; ++round) {
      source.back() = expected[round];
      runtime().upload(target, source.data(), count * sizeof(float));
      runtime().copy(seen + round * sizeof(float), target + (count - 1) * sizeof(float),
                     sizeof(float));
    }
    waits_ = machine_.stream_waits;
    EXPECT_EQ(get(seen, rounds), expected);
  }

  StandIn machine_;
  int waits_ = 0;

 private:
  std::unique_ptr<Runtime> runtime_;
};

TEST_F(CudaRuntime, SmallUploadsKeepTheirOrderWithoutWaiting) {
  expect_uploads_in_order(4, 200);
  EXPECT_EQ(waits_, 0);
  EXPECT_EQ(machine_.streams.size(), 1U);
}

TEST_F(CudaRuntime, LargeUploadsCrossOnASecondStream) {
  expect_uploads_in_order(2'200'000, 12);
  EXPECT_EQ(waits_, 0);
  EXPECT_EQ(machine_.streams.size(), 2U);
}

TEST_F(CudaRuntime, UploadsMakeDoWithAShortRing) {
  machine_.total_bytes = size_t{9} << 20;
  expect_uploads_in_order(10'000, 5);
  EXPECT_EQ(waits_, 0);
}

TEST_F(CudaRuntime, UploadsMakeDoWithNoRing) {
  machine_.total_bytes = size_t{1} << 20;
  EXPECT_THAT(fallbacks_of([&] { expect_uploads_in_order(10'000, 5); }),
              AllOf(SizeIs(6), Each(StartsWith("upload: There was no memory"))));
}

TEST_F(CudaRuntime, PinningCanBeSwitchedOff) {
  const ScopedSetting off("MXNET_CUDA_PINNED_INPUT", "0");
  EXPECT_THAT(fallbacks_of([&] { expect_uploads_in_order(10'000, 5); }), IsEmpty());
  EXPECT_TRUE(machine_.pinned.empty());
}

TEST_F(CudaRuntime, ASwitchMustBeZeroOrOne) {
  const ScopedSetting wrong("MXNET_CUDA_GRAPHS", "no");
  EXPECT_THAT(error_of([&] { runtime(); }), HasSubstr("MXNET_CUDA_GRAPHS must be 0 or 1"));
}

TEST_F(CudaRuntime, RunningOutOfMemoryEmptiesTheCacheAndThenIsAnError) {
  machine_.total_bytes = size_t{1} << 20;
  GpuDevice device(machine_.open(), DiskCache(""));
  MemoryPool& pool = device.pool();
  pool.release(pool.acquire(700'000));
  pool.release(pool.acquire(900'000));
  EXPECT_THAT(error_of([&] { pool.acquire(2'000'000); }), HasSubstr("2000000 bytes"));
  EXPECT_NE(pool.acquire(100).buffer, nullptr);
}

TEST_F(CudaRuntime, UnpooledBlocksAreExactAndFreedAtOnce) {
  const ScopedSetting unpooled("MXNET_GPU_MEM_POOL_TYPE", "Unpooled");
  GpuDevice device(machine_.open(), DiskCache(""));
  const MemoryPool::Block block = device.pool().acquire(100);
  EXPECT_EQ(machine_.buffers.at(block.buffer), 100U);
  device.pool().release(block);
  EXPECT_THAT(machine_.buffers, IsEmpty());
  EXPECT_EQ(device.pool().rules().largest_arena_buffer, 0U);
}

TEST_F(CudaRuntime, AFailedKernelSurfacesAtTheNextWaitWithAdvice) {
  machine_.failure = CUDA_ERROR_ILLEGAL_ADDRESS;
  EXPECT_THAT(
      error_of([&] { runtime().wait(); }),
      AllOf(HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS (its meaning)"), HasSubstr("NaiveEngine")));
}

TEST_F(CudaRuntime, ACompilerErrorCarriesTheLog) {
  EXPECT_THAT(error_of([&] { runtime().compile("int x = nowhere;", "x"); }),
              HasSubstr("\"nowhere\""));
}

TEST_F(CudaRuntime, ProductsHonourTransposesAndPaddedRows) {
  constexpr int64_t kM = 2, kN = 3, kK = 4, kRow = 5, kMatrix = 23;
  std::vector<float> a(2 * kMatrix);
  std::vector<float> b(a.size());
  std::iota(a.begin(), a.end(), -7.0f);
  std::iota(b.rbegin(), b.rend(), -20.0f);
  const std::array<Address, 2> inputs = {put(a), put(b)};
  for (int form = 0; form < 16; ++form) {
    const Gemm::Strides strides{kRow, kMatrix};
    const Gemm gemm{1 + (form & 1),  kM,      kN,      kK,      (form & 2) != 0,
                    (form & 4) != 0, strides, strides, strides, (form & 8) != 0};
    std::vector<float> expected(a.size(), 100);
    const Address c = put(expected);
    for (int64_t cell = 0; cell < gemm.batch * kM * kN; ++cell) {
      const int64_t base = cell / (kM * kN) * kMatrix;
      const int64_t i = cell / kN % kM;
      const int64_t j = cell % kN;
      float& out = expected[base + i * kRow + j];
      if (!gemm.accumulates) out = 0;
      for (int64_t p = 0; p < kK; ++p) {
        out += a[base + (gemm.transpose_a ? p * kRow + i : i * kRow + p)] *
               b[base + (gemm.transpose_b ? j * kRow + p : p * kRow + j)];
      }
    }
    runtime().prepare_gemm(gemm)->run({inputs.data(), &c, {}});
    EXPECT_EQ(get(c, expected.size()), expected) << form;
  }
  EXPECT_EQ(machine_.math_mode, CUBLAS_DEFAULT_MATH);
}

TEST_F(CudaRuntime, ProductsUseTf32OnlyWhenAsked) {
  const ScopedSetting on("MXNET_CUDA_ALLOW_TF32", "1");
  runtime().prepare_gemm({});
  EXPECT_EQ(machine_.math_mode, CUBLAS_TF32_TENSOR_OP_MATH);
}

TEST_F(CudaRuntime, ARecordingRunsOnlyWhenReplayedAndSeesNewContents) {
  const std::array<Address, 2> inputs = {put({2}), put({3})};
  const Address total = put({0});
  const auto product = runtime().prepare_gemm({1, 1, 1, 1, false, false, {1}, {1}, {1}, true});
  auto recording = runtime().record([&] { product->run({inputs.data(), &total, {}}); });
  ASSERT_NE(recording, nullptr);
  EXPECT_THAT(get(total, 1), ElementsAre(0));
  recording->replay();
  const float factor = 10;
  runtime().upload(inputs[0], &factor, sizeof factor);
  recording->replay();
  EXPECT_THAT(get(total, 1), ElementsAre(36));
  EXPECT_EQ(machine_.graph_launches, 2);
  recording.reset();
  EXPECT_EQ(machine_.live_graphs, 0);
}

TEST_F(CudaRuntime, ASpoiltCaptureLeavesTheQueueWorking) {
  const Address address = put({1});
  EXPECT_THAT(
      fallbacks_of([&] { EXPECT_EQ(runtime().record([&] { runtime().wait(); }), nullptr); }),
      ElementsAre(StartsWith("graph: A capture failed. Work queued on the GPU failed")));
  EXPECT_THROW(runtime().record([] { throw std::bad_alloc(); }), std::bad_alloc);
  runtime().zero(address, sizeof(float));
  EXPECT_THAT(get(address, 1), ElementsAre(0));
  EXPECT_EQ(machine_.live_graphs, 0);
}

TEST_F(CudaRuntime, GraphsCanBeSwitchedOff) {
  const ScopedSetting off("MXNET_CUDA_GRAPHS", "0");
  EXPECT_THAT(fallbacks_of([&] { EXPECT_EQ(runtime().record([] {}), nullptr); }), IsEmpty());
}

}  // namespace
}  // namespace mx::gpu::cuda
