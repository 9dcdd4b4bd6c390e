#include <gmock/gmock.h>

#include "backend/gpu/cuda/nccl_group.h"
#include "cuda/stand_in.h"
#include "error_of.h"

#if __has_include(<nccl.h>)
#include <nccl.h>
static_assert(sizeof(ncclUniqueId) == sizeof(mx::gpu::cuda::Nccl::UniqueId));
static_assert(ncclFloat32 == mx::gpu::cuda::Nccl::kFloat32);
static_assert(ncclSum == mx::gpu::cuda::Nccl::kSum && ncclSuccess == 0);
#endif

namespace mx::gpu::cuda {
namespace {

using testing::ElementsAre;

/// An NCCL for one card, whose partner in another process always adds 100.
struct Calls {
  int open_groups = 0;
  int result = 0;
  std::vector<int> joined;
};
Calls* calls = nullptr;

Nccl stand_in_nccl() {
  Nccl nccl;
  nccl.ncclGetErrorString = [](int) { return "invalid usage"; };
  nccl.ncclGroupStart = [] { return ++calls->open_groups, 0; };
  nccl.ncclGroupEnd = [] { return --calls->open_groups, 0; };
  nccl.ncclCommInitRank = [](void** /*communicator*/, int size, Nccl::UniqueId id, int rank) {
    calls->joined = {size, id.bytes[127], rank, calls->open_groups};
    return calls->result;
  };
  nccl.ncclAllReduce = [](const void* from, void* to, size_t count, int, int, void*,
                          CUstream stream) {
    StandIn::get().enqueue(stream, [=] {
      for (size_t i = 0; i < count; ++i) {
        static_cast<float*>(to)[i] = static_cast<const float*>(from)[i] + 100;
      }
    });
    return 0;
  };
  return nccl;
}

class NcclGroup : public testing::Test {
 protected:
  NcclGroup() { calls = &calls_; }

  std::unique_ptr<DeviceGroup> join() {
    const auto from_first_rank = [](std::string id) { return id.assign(id.size(), 7); };
    return make_nccl_group(stand_in_nccl(), {&queue_}, {1, 2, from_first_rank});
  }

  Calls calls_;
  StandIn machine_;
  Driver driver_ = stand_in_driver();
  Queue queue_{driver_, 0};
};

TEST_F(NcclGroup, SumsAfterEarlierWorkAndBesideLaterWork) {
  const std::unique_ptr<DeviceGroup> group = join();
  EXPECT_THAT(calls_.joined, ElementsAre(2, 7, 1, 1));
  float gradient = 0;
  std::vector<float> seen;
  machine_.enqueue(queue_.stream(), [&] { gradient = 1; });
  group->start_sum({Address{&gradient}}, 1);
  machine_.enqueue(queue_.stream(), [&] { seen.push_back(gradient); });
  group->finish();
  machine_.enqueue(queue_.stream(), [&] { seen.push_back(gradient); });
  EXPECT_EQ(machine_.stream_waits, 0);
  queue_.wait();
  EXPECT_THAT(seen, ElementsAre(1, 101));
}

TEST_F(NcclGroup, AFailureIsNamedAndEndsItsGroupOfCalls) {
  calls_.result = 5;
  EXPECT_THAT(error_of([&] { join(); }), testing::HasSubstr("invalid usage"));
  EXPECT_EQ(calls_.open_groups, 0);
}

TEST_F(NcclGroup, IsNotOfferedWithoutTheLibrary) { EXPECT_FALSE(machine_.open()->can_group()); }

}  // namespace
}  // namespace mx::gpu::cuda
