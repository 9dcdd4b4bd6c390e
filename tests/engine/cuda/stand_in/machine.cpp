#include "cuda/stand_in/machine.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace mx::gpu::cuda {
namespace {

Machine* current = nullptr;

size_t rounded(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }
size_t page_bytes() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

/// A buffer ends as near to the end of its pages as CUDA's alignment lets it.
size_t lead_of(size_t bytes) { return rounded(bytes, page_bytes()) - rounded(bytes, 256); }

/// Gives the pages back, and keeps their addresses from being used again.
void retire(const void* buffer, size_t bytes) {
  void* start = const_cast<char*>(static_cast<const char*>(buffer)) - lead_of(bytes);
  const void* mapped = mmap(start, rounded(bytes, page_bytes()), PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  ensure(mapped == start, "freed pages are made unusable");
}

using Exports = std::map<std::string, void*>;

#define MX_QUOTE(name) #name
#define MX_EXPORT(name) exports[MX_QUOTE(name)] = reinterpret_cast<void*>(table.name);
void add(Exports& exports, const Driver& table) { MX_DRIVER_FUNCTIONS(MX_EXPORT) }
void add(Exports& exports, const Nvrtc& table) { MX_NVRTC_FUNCTIONS(MX_EXPORT) }
void add(Exports& exports, const Cublas& table) { MX_CUBLAS_FUNCTIONS(MX_EXPORT) }
#if MXNET_USE_CUDNN
void add(Exports& exports, const Cudnn& table) { MX_CUDNN_FUNCTIONS(MX_EXPORT) }
void add(Exports& exports, const Cudnn::Ops& table) { MX_CUDNN_OPS_FUNCTIONS(MX_EXPORT) }
void add(Exports& exports, const Cudnn::Adv& table) { MX_CUDNN_ADV_FUNCTIONS(MX_EXPORT) }
#endif

}  // namespace

void Machine::Stream::run_to(size_t position) {
  for (; finished < position; ++finished) {
    try {
      if (current->failure == CUDA_SUCCESS) pending.front()();
    } catch (const CUresult& result) {
      current->failure = result;
    }
    pending.pop_front();
  }
}

Machine::Machine() { current = this; }

Machine::~Machine() {
  for (const auto& [buffer, bytes] : buffers) retire(buffer, bytes);
  for (const void* buffer : pinned) std::free(const_cast<void*>(buffer));
  current = nullptr;
}

Machine& Machine::get() { return *current; }

void Machine::enqueue(CUstream stream, Work work) {
  ensure(stream != nullptr, "the default stream is never used");
  if (capture) return capture->push_back(std::move(work));
  reinterpret_cast<Stream*>(stream)->pending.push_back(std::move(work));
}

void* Machine::allocate(size_t bytes) {
  size_t used = 0;
  for (const auto& buffer : buffers) used += buffer.second;
  if (used + bytes > total_bytes) return nullptr;
  // One more page follows, which stops a kernel that runs past the end.
  const size_t usable = rounded(bytes, page_bytes());
  void* start = mmap(nullptr, usable + page_bytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED || mprotect(start, usable, PROT_READ | PROT_WRITE) != 0) return nullptr;
  std::memset(start, 0xFF, usable);
  void* buffer = static_cast<char*>(start) + lead_of(bytes);
  buffers[buffer] = bytes;
  return buffer;
}

void Machine::release(void* buffer) { retire(buffer, buffers.extract(buffer).mapped()); }

void Machine::require_memory(const void* start, size_t bytes) const {
  const auto after = buffers.upper_bound(start);
  if (after != buffers.begin()) {
    const auto [buffer, size] = *std::prev(after);
    if (static_cast<const char*>(start) + bytes <= static_cast<const char*>(buffer) + size) return;
  }
  throw CUDA_ERROR_ILLEGAL_ADDRESS;
}

float to_tf32(float value) {
  uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  if (!std::isnan(value)) bits = (bits + 0x1000) & ~uint32_t{0x1FFF};
  std::memcpy(&value, &bits, sizeof bits);
  return value;
}

float from_bfloat16(uint16_t bits) {
  const uint32_t wide = uint32_t{bits} << 16;
  float value = 0;
  std::memcpy(&value, &wide, sizeof value);
  return value;
}

uint16_t to_bfloat16(float value) {
  int exponent = 0;
  const float fraction = std::frexp(value, &exponent);
  const float rounded = std::ldexp(std::nearbyint(fraction * 256), exponent - 8);
  uint32_t bits = 0;
  std::memcpy(&bits, &rounded, sizeof bits);
  return static_cast<uint16_t>(bits >> 16);
}

void* stand_in_function(const char* name) {
  static const Exports exports = [] {
    Exports all;
    add(all, stand_in_driver());
    add(all, stand_in_nvrtc());
    add(all, stand_in_cublas());
#if MXNET_USE_CUDNN
    add(all, stand_in_cudnn());
    add(all, stand_in_cudnn_ops());
    add(all, stand_in_cudnn_adv());
#endif
    return all;
  }();
  return exports.at(name);
}

}  // namespace mx::gpu::cuda
