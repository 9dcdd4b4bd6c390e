#include "base/float_mode.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace mx {
namespace {

#if defined(__x86_64__)
constexpr uint64_t kFlushBits = 0x8040;  // MXCSR: flush to zero, and denormals are zero.
uint64_t get_mode() { return _mm_getcsr(); }
void set_mode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
constexpr uint64_t kFlushBits = uint64_t{1} << 24;  // FPCR: flush to zero.
uint64_t get_mode() {
  uint64_t mode = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
constexpr uint64_t kFlushBits = 0;
uint64_t get_mode() { return 0; }
void set_mode(uint64_t /*mode*/) {}
#endif

/// Writing the mode stalls the processor, so it is written only to change it.
void set_flush_bits(uint64_t bits) {
  const uint64_t mode = get_mode();
  if ((mode & kFlushBits) != bits) set_mode((mode & ~kFlushBits) | bits);
}

}  // namespace

Denormals current_denormals() {
  return (get_mode() & kFlushBits) == 0 ? Denormals::kKept : Denormals::kFlushed;
}

DenormalMode::DenormalMode(Denormals denormals) : before_(get_mode() & kFlushBits) {
  set_flush_bits(denormals == Denormals::kFlushed ? kFlushBits : 0);
}

DenormalMode::~DenormalMode() { set_flush_bits(before_); }

}  // namespace mx
