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

}  // namespace

uint64_t flush_denormals() {
  const uint64_t mode = get_mode();
  set_mode(mode | kFlushBits);
  return mode;
}

void restore_float_mode(uint64_t mode) { set_mode(mode); }

}  // namespace mx
