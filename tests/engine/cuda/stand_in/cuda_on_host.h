#pragma once

namespace mx::gpu::cuda {

/// Goes before a kernel's CUDA text, to make it a C++ program. EXPORT_KERNEL(name) goes after it.
///
/// A block's threads run one at a time, each until its next barrier, on fibers. Blocks run last to
/// first, and their threads in alternating orders, so that a missing barrier changes a result.
/// Shared memory starts as NaN in each block. It includes almost nothing, to compile quickly.
inline constexpr char kCudaOnHost[] = R"(
#include <ucontext.h>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static __attribute__((section("shared_memory")))
#define __syncthreads() stand_in::barrier(__COUNTER__)

extern "C" char __start_shared_memory[] __attribute__((weak, visibility("hidden")));
extern "C" char __stop_shared_memory[] __attribute__((weak, visibility("hidden")));
__shared__ char keeps_the_section __attribute__((used));

static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

#define MATH1(name) \
  static inline float name(float x) { return __builtin_##name##f(x); } \
  static inline double name(double x) { return __builtin_##name(x); }
#define MATH2(name) \
  static inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  static inline double name(double x, double y) { return __builtin_##name(x, y); }
MATH1(fabs) MATH1(round) MATH1(floor) MATH1(ceil) MATH1(trunc) MATH1(rint) MATH1(sqrt) MATH1(cbrt)
MATH1(exp) MATH1(expm1) MATH1(log) MATH1(log10) MATH1(log2) MATH1(log1p) MATH1(erf) MATH1(erfc)
MATH1(sin) MATH1(cos) MATH1(tan) MATH1(asin) MATH1(acos) MATH1(atan) MATH1(tgamma) MATH1(lgamma)
MATH1(sinh) MATH1(cosh) MATH1(tanh) MATH1(asinh) MATH1(acosh) MATH1(atanh)
MATH2(fmod) MATH2(pow) MATH2(hypot) MATH2(fmax) MATH2(fmin) MATH2(copysign)

static inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
static inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
static inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
static inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
static inline unsigned __umulhi(unsigned a, unsigned b) { return 1ull * a * b >> 32; }
static inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
static inline unsigned atomicOr(unsigned* at, unsigned bits) {
  const unsigned old = *at;
  *at |= bits;
  return old;
}
static inline unsigned atomicInc(unsigned* at, unsigned last) {
  const unsigned old = *at;
  *at = old >= last ? 0 : old + 1;
  return old;
}
static inline void __threadfence() {}
struct alignas(16) uint4 { unsigned x, y, z, w; };

namespace stand_in {

constexpr int kIdle = -1;
struct Fiber {
  void* context[5];
  bool exists;
  unsigned thread;
  int barrier;
  alignas(16) char stack[(64 << 10) + 320];
};
static Fiber fibers[1024];
static Fiber* current;
static void* scheduler[5];
static unsigned started;
static void (*body)();

// The compiler's own jumps, since swapcontext() makes a system call and sanitizers watch longjmp().
__attribute__((noinline)) static void jump(void** to) { __builtin_longjmp(to, 1); }

__attribute__((noinline)) static void barrier(int which) {
  current->barrier = which;
  if (__builtin_setjmp(current->context) == 0) jump(scheduler);
}

// A fiber runs threads until one of them has to wait, so a kernel without barriers needs just one.
static void work() {
  for (;; barrier(kIdle)) {
    while (started < blockDim.x) {
      threadIdx.x = current->thread = blockIdx.x % 2 ? started : blockDim.x - 1 - started;
      ++started;
      body();
    }
  }
}

__attribute__((noinline)) static void start() {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = current->stack;
  context.uc_stack.ss_size = sizeof current->stack;
  makecontext(&context, work, 0);
  current->exists = true;
  setcontext(&context);
}

__attribute__((noinline)) static void resume(Fiber& fiber) {
  current = &fiber;
  threadIdx.x = fiber.thread;
  if (__builtin_setjmp(scheduler) == 0) current->exists ? jump(current->context) : start();
}

// False if threads wait at different barriers, which a card does not define.
static bool run_block() {
  __builtin_memset(__start_shared_memory, 0xFF, __stop_shared_memory - __start_shared_memory);
  unsigned used = 0;
  for (started = 0; started < blockDim.x;) resume(fibers[used++]);
  for (bool is_sound = true;;) {
    int shared = kIdle;
    for (unsigned i = 0; i < used; ++i) {
      const int own = fibers[i].barrier;
      if (own == kIdle) continue;
      is_sound = is_sound && (shared == kIdle || shared == own);
      shared = own;
      resume(fibers[i]);
    }
    if (shared == kIdle) return is_sound;
  }
}

template <class T> constexpr int kSize = sizeof(T);
template <class T> constexpr int kSize<T*> = -int{sizeof(T*)};
template <class... T> constexpr int kSizes[] = {kSize<T>..., 0};
template <class... T> constexpr const int* sizes_of(void (*)(T...)) { return kSizes<T...>; }

static const void* const* arguments;
template <class... T> static void call(void (*kernel)(T...)) {
  // Braces, because they evaluate from left to right.
  struct Call {
    Call(void (*function)(T...), T... values) { function(values...); }
  };
  const void* const* next = arguments;
  Call{kernel, *static_cast<const T*>(*next++)...};
}

static bool launch(void (*kernel)(), unsigned blocks, unsigned threads, const void* const* values) {
  body = kernel;
  arguments = values;
  gridDim.x = blocks;
  blockDim.x = threads;
  for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
    if (!run_block()) return false;
  }
  return true;
}

}  // namespace stand_in

#define EXPORTED extern "C" __attribute__((visibility("default")))
#define EXPORT_KERNEL(name) \
  EXPORTED const int* const argument_sizes = stand_in::sizes_of(name); \
  EXPORTED bool launch_kernel(unsigned blocks, unsigned threads, const void* const* values) { \
    return stand_in::launch([] { stand_in::call(name); }, blocks, threads, values); \
  }
)";

}  // namespace mx::gpu::cuda
