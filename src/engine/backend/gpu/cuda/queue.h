#pragma once

#include <cstdint>
#include <memory>

#include "backend/gpu/cuda/api.h"
#include "runtime/device.h"

namespace mx::gpu::cuda {

/// A buffer is a device pointer, which the driver takes as an integer and the libraries as a
/// pointer.
inline CUdeviceptr device_pointer(Address address) {
  return reinterpret_cast<uintptr_t>(address.buffer) + address.offset;
}
template <class Element>
Element* pointer_to(Address address) {
  return reinterpret_cast<Element*>(static_cast<char*>(address.buffer) + address.offset);
}

/// A card's context, and the stream that carries all its work.
class Queue {
 public:
  struct Releaser {
    const Queue* queue;
    void operator()(void* buffer) const { queue->release(buffer); }
  };
  using Buffer = std::unique_ptr<void, Releaser>;

  /// Also makes the card current on this thread.
  Queue(const Driver& driver, CUdevice device);

  const Driver& driver() const { return driver_; }
  CUstream stream() const { return stream_; }

  void activate() const;
  /// Null if the card is out of memory.
  void* allocate(size_t bytes) const;
  /// Waits first, since queued work may still use the buffer.
  void release(void* buffer) const noexcept;
  /// As allocate(), for a buffer that releases itself.
  Buffer borrow(size_t bytes) const { return {allocate(bytes), {this}}; }
  /// These two wait for the queue.
  void upload_now(Address to, const void* from, size_t bytes) const;
  void download(void* to, Address from, size_t bytes) const;
  void copy(Address to, Address from, size_t bytes) const;
  void fill(Address to, unsigned char byte, size_t bytes) const;
  void wait() const;

 private:
  const Driver& driver_;
  CUcontext context_ = nullptr;
  CUstream stream_ = nullptr;
};

}  // namespace mx::gpu::cuda
