#include "backend/gpu/cuda/uploader.h"

#include <algorithm>
#include <cstring>

#include "backend/gpu/fallbacks.h"
#include "base/thread_pool.h"

namespace mx::gpu::cuda {
namespace {

/// One thread cannot copy as fast as the bus carries.
void fill(void* pinned, const std::byte* from, size_t bytes) {
  parallel_for(static_cast<int64_t>(bytes), int64_t{1} << 20, [&](int64_t begin, int64_t end) {
    std::memcpy(static_cast<std::byte*>(pinned) + begin, from + begin, end - begin);
  });
}

}  // namespace

void Uploader::upload(Address to, const void* from, size_t bytes) {
  const auto* source = static_cast<const std::byte*>(from);
  Ring& ring = bytes <= small_.slot_bytes ? small_ : large_;
  size_t done = 0;
  while (pins_ && done < bytes) {
    const Slot* slot = take(ring);
    if (slot == nullptr) break;
    const size_t piece = std::min(bytes - done, ring.slot_bytes);
    fill(slot->pinned, source + done, piece);
    send(*slot, to + done, piece);
    done += piece;
  }
  if (done == bytes) return;
  if (pins_) count_fallback("upload", "There was no memory for pinned input, so the copy waited.");
  queue_.upload_now(to + done, source + done, bytes - done);
}

Uploader::Slot* Uploader::take(Ring& ring) {
  if (ring.slots[ring.next].pinned == nullptr && !equip(ring, ring.slots[ring.next])) {
    if (ring.next == 0) return nullptr;
    // Memory is short, so the ring stays as long as it has become.
    ring.slots.resize(ring.next);
    ring.next = 0;
  }
  Slot& slot = ring.slots[ring.next];
  ring.next = (ring.next + 1) % ring.slots.size();
  driver_.check(driver_.cuEventSynchronize(slot.is_free), "Work queued on the GPU");
  return &slot;
}

bool Uploader::equip(const Ring& ring, Slot& slot) {
  if (slot.is_free == nullptr) slot.is_free = new_event();
  if (ring.overlaps && bus_ == nullptr) {
    has_landed_ = new_event();
    driver_.check(driver_.cuStreamCreate(&bus_, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
  }
  void* pinned = nullptr;
  const CUresult result = driver_.cuMemHostAlloc(&pinned, ring.slot_bytes, 0);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return false;
  driver_.check(result, "cuMemHostAlloc");
  if (ring.overlaps) slot.landing = queue_.allocate(ring.slot_bytes);
  if (ring.overlaps && slot.landing == nullptr) {
    driver_.cuMemFreeHost(pinned);
    return false;
  }
  slot.pinned = pinned;
  return true;
}

void Uploader::send(const Slot& slot, Address to, size_t bytes) {
  const bool overlaps = slot.landing != nullptr;
  const Address first_stop = overlaps ? Address{slot.landing, 0} : to;
  driver_.check(driver_.cuMemcpyHtoDAsync(device_pointer(first_stop), slot.pinned, bytes,
                                          overlaps ? bus_ : queue_.stream()),
                "cuMemcpyHtoDAsync");
  if (overlaps) {
    // A wait captures the event's state at the call, so one event serves every copy.
    driver_.check(driver_.cuEventRecord(has_landed_, bus_), "cuEventRecord");
    driver_.check(driver_.cuStreamWaitEvent(queue_.stream(), has_landed_, 0), "cuStreamWaitEvent");
    queue_.copy(to, first_stop, bytes);
  }
  driver_.check(driver_.cuEventRecord(slot.is_free, queue_.stream()), "cuEventRecord");
}

CUevent Uploader::new_event() const {
  CUevent event = nullptr;
  driver_.check(driver_.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "cuEventCreate");
  return event;
}

}  // namespace mx::gpu::cuda
