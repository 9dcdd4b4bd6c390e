// CUDA 12.4, cuDNN 9.19 and a driver, for a card that keeps what it is given and computes nothing.
// The environment's MADE_UP_DRIVER and MADE_UP_CAPABILITY say how old the driver and the card are.

#include <cuda.h>
#include <nvrtc.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

int setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? 0 : static_cast<int>(std::strtol(value, nullptr, 10));
}

template <class T, class Value>
CUresult answer(T* to, Value value) {
  *to = static_cast<T>(value);
  return CUDA_SUCCESS;
}

// NOLINTNEXTLINE(performance-no-int-to-ptr): the card's memory is the host's.
void* on_host(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

CUresult copy(void* to, const void* from, size_t bytes) {
  std::memmove(to, from, bytes);
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
extern "C" {

CUresult cuDriverGetVersion(int* version) { return answer(version, setting("MADE_UP_DRIVER")); }
CUresult cuDeviceGetCount(int* count) { return answer(count, 1); }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*card*/) { return answer(bytes, 1 << 30); }

CUresult cuDeviceGetName(char* name, int size, CUdevice /*card*/) {
  std::snprintf(name, static_cast<size_t>(size), "Made-up Card");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice /*card*/) {
  const int capability = setting("MADE_UP_CAPABILITY");
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) return answer(value, capability % 10);
  return answer(value, capability / 10);
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return answer(address, reinterpret_cast<CUdeviceptr>(std::calloc(bytes, 1)));
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  return answer(address, std::calloc(bytes, 1));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream /*stream*/) {
  return copy(on_host(to), from, bytes);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream /*stream*/) {
  return copy(to, on_host(from), bytes);
}

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = 12;
  *minor = 4;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = 2;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  architectures[0] = 50;
  architectures[1] = 70;
  return NVRTC_SUCCESS;
}

size_t cudnnGetVersion() { return 91900; }
size_t cudnnGetCudartVersion() { return 12040; }
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
