#include "backend/gpu/cuda/queue.h"

namespace mx::gpu::cuda {

Queue::Queue(const Driver& driver, CUdevice device) : driver_(driver) {
  // The primary context is the one that cuBLAS, cuDNN and other packages in the process expect.
  driver_.check(driver_.cuDevicePrimaryCtxRetain(&context_, device), "cuDevicePrimaryCtxRetain");
  activate();
  // A blocking stream would be tied to the default one, whose use by anyone would end a capture.
  driver_.check(driver_.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
}

void Queue::activate() const {
  driver_.check(driver_.cuCtxSetCurrent(context_), "cuCtxSetCurrent");
}

void* Queue::allocate(size_t bytes) const {
  CUdeviceptr pointer = 0;
  const CUresult result = driver_.cuMemAlloc(&pointer, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  driver_.check(result, "cuMemAlloc");
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the host never follows it.
  return reinterpret_cast<void*>(static_cast<uintptr_t>(pointer));
}

void Queue::release(void* buffer) const noexcept {
  // A failure here is sticky, so the next call that can throw reports it.
  driver_.cuCtxSetCurrent(context_);
  driver_.cuStreamSynchronize(stream_);
  driver_.cuMemFree(device_pointer({buffer, 0}));
}

void Queue::upload_now(Address to, const void* from, size_t bytes) const {
  driver_.check(driver_.cuMemcpyHtoDAsync(device_pointer(to), from, bytes, stream_),
                "cuMemcpyHtoDAsync");
  wait();
}

void Queue::download(void* to, Address from, size_t bytes) const {
  driver_.check(driver_.cuMemcpyDtoHAsync(to, device_pointer(from), bytes, stream_),
                "cuMemcpyDtoHAsync");
  wait();
}

void Queue::copy(Address to, Address from, size_t bytes) const {
  driver_.check(driver_.cuMemcpyDtoDAsync(device_pointer(to), device_pointer(from), bytes, stream_),
                "cuMemcpyDtoDAsync");
}

void Queue::fill(Address to, unsigned char byte, size_t bytes) const {
  driver_.check(driver_.cuMemsetD8Async(device_pointer(to), byte, bytes, stream_),
                "cuMemsetD8Async");
}

void Queue::wait() const {
  driver_.check(driver_.cuStreamSynchronize(stream_), "Work queued on the GPU");
}

}  // namespace mx::gpu::cuda
