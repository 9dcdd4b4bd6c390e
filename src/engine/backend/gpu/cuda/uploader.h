#pragma once

#include <cstddef>
#include <vector>

#include "backend/gpu/cuda/queue.h"

namespace mx::gpu::cuda {

/// Copies from the host without waiting for the queue, through rings of pinned memory. It waits
/// only when the host has run a whole ring ahead of the card.
///
/// A large copy crosses the bus on a second stream, into a landing buffer, while the queue still
/// works on the batch before. The queue then moves it into place at the card's own speed.
class Uploader {
 public:
  /// Unless `pins`, each copy waits for the queue.
  Uploader(const Queue& queue, bool pins) : queue_(queue), driver_(queue.driver()), pins_(pins) {}

  void upload(Address to, const void* from, size_t bytes);

 private:
  struct Slot {
    void* pinned = nullptr;
    void* landing = nullptr;
    /// Recorded on the queue after the slot's last use.
    CUevent is_free = nullptr;
  };
  struct Ring {
    size_t slot_bytes;
    bool overlaps;
    std::vector<Slot> slots;
    size_t next = 0;
  };

  /// The ring's next slot, ready to fill. Null if there is no memory for one.
  Slot* take(Ring& ring);
  bool equip(const Ring& ring, Slot& slot);
  void send(const Slot& slot, Address to, size_t bytes);
  CUevent new_event() const;

  const Queue& queue_;
  const Driver& driver_;
  bool pins_;
  /// Rates, random keys and row indices go through the first. The second holds two batches of 128
  /// images at 224 x 224.
  Ring small_{size_t{16} << 10, false, std::vector<Slot>(64)};
  Ring large_{size_t{8} << 20, true, std::vector<Slot>(20)};
  CUstream bus_ = nullptr;
  CUevent has_landed_ = nullptr;
};

}  // namespace mx::gpu::cuda
