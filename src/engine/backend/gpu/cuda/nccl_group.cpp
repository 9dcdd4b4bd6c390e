#include "backend/gpu/cuda/nccl_group.h"

#include <cstring>
#include <string>

#include "base/error.h"

namespace mx::gpu::cuda {
namespace {

/// Sums run on a second stream of each card, so that the backward pass goes on beside them.
class NcclGroup final : public DeviceGroup {
 public:
  NcclGroup(const Nccl& nccl, const std::vector<const Queue*>& queues, const Membership& membership)
      : nccl_(nccl) {
    for (const Queue* queue : queues) members_.emplace_back(*queue);
    Nccl::UniqueId id{};
    if (membership.first == 0) check(nccl_.ncclGetUniqueId(&id), "ncclGetUniqueId");
    const std::string shared = membership.broadcast({id.bytes, sizeof id.bytes});
    std::memcpy(id.bytes, shared.data(), sizeof id.bytes);
    for_all_at_once("ncclCommInitRank", [&](size_t i) {
      return nccl_.ncclCommInitRank(&members_[i].communicator, membership.size, id,
                                    membership.first + static_cast<int>(i));
    });
  }

  void start_sum(const std::vector<Address>& buffers, int64_t count) override {
    for (const Member& member : members_) member.order(member.queue.stream(), member.stream);
    for_all_at_once("ncclAllReduce", [&](size_t i) {
      float* values = pointer_to<float>(buffers[i]);
      return nccl_.ncclAllReduce(values, values, count, Nccl::kFloat32, Nccl::kSum,
                                 members_[i].communicator, members_[i].stream);
    });
  }

  void finish() override {
    for (const Member& member : members_) member.order(member.stream, member.queue.stream());
  }

 private:
  struct Member {
    explicit Member(const Queue& main) : queue(main) {
      const Driver& driver = queue.driver();
      queue.activate();
      driver.check(driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
      driver.check(driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "cuEventCreate");
    }

    /// Makes what is queued on `later` from now on wait for what is on `earlier` now. A wait
    /// keeps the event's state as it is, so one event serves them all.
    void order(CUstream earlier, CUstream later) const {
      const Driver& driver = queue.driver();
      queue.activate();
      driver.check(driver.cuEventRecord(event, earlier), "cuEventRecord");
      driver.check(driver.cuStreamWaitEvent(later, event, 0), "cuStreamWaitEvent");
    }

    const Queue& queue;
    CUstream stream = nullptr;
    CUevent event = nullptr;
    void* communicator = nullptr;
  };

  void check(int result, const char* call) const {
    if (result == 0) return;
    fail(ErrorKind::kDevice, call, " failed: ", nccl_.ncclGetErrorString(result),
         ". Each rank needs cards of its own. NCCL_DEBUG=WARN tells more, and MXNET_CUDA_NCCL=0 "
         "sums through the host.");
  }

  /// One thread that called for its cards in turn would wait for the second while in the first.
  void for_all_at_once(const char* call, FunctionRef<int(size_t)> make_call) const {
    check(nccl_.ncclGroupStart(), "ncclGroupStart");
    int result = 0;
    for (size_t i = 0; i < members_.size() && result == 0; ++i) {
      members_[i].queue.activate();
      result = make_call(i);
    }
    const int ending = nccl_.ncclGroupEnd();
    check(result == 0 ? ending : result, call);
  }

  Nccl nccl_;
  std::vector<Member> members_;
};

}  // namespace

std::unique_ptr<DeviceGroup> make_nccl_group(const Nccl& nccl,
                                             const std::vector<const Queue*>& queues,
                                             const DeviceGroup::Membership& membership) {
  return std::make_unique<NcclGroup>(nccl, queues, membership);
}

}  // namespace mx::gpu::cuda
