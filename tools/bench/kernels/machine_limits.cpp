#include "machine_limits.h"

#include "backend/cpu/isa.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/routines.h"
#include "base/thread_pool.h"
#include "runtime/ndarray.h"
#include "timing.h"

namespace mx::bench {
namespace {

/// Enough independent sums to hide the latency of two units, and few enough for 16 registers.
constexpr int kSums = 12;
constexpr int kRounds = 200000;

using Vec128 = float __attribute__((vector_size(16)));
using Vec256 = float __attribute__((vector_size(32)));
using Vec512 = float __attribute__((vector_size(64)));

/// Returns how many operations it did. The volatiles keep the compiler from doing fewer.
template <class Vec>
inline __attribute__((always_inline)) double multiply_and_add() {
  volatile float seed = 0.5f;
  const Vec factor = seed - Vec{};
  Vec sums[kSums];
  for (Vec& sum : sums) sum = seed - Vec{};
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (Vec& sum : sums) sum = sum * factor + factor;
  }
  for (const Vec& sum : sums) seed = sum[0];
  return 2.0 * kRounds * kSums * sizeof(Vec) / sizeof(float);
}

#if MX_HAS_AVX
__attribute__((target("avx2,fma"))) double with_avx2() { return multiply_and_add<Vec256>(); }
__attribute__((target("avx512f"))) double with_avx512() { return multiply_and_add<Vec512>(); }
#endif

double with_current_isa() {
#if MX_HAS_AVX
  if (cpu::current_isa() == cpu::Isa::kAvx512) return with_avx512();
  if (cpu::current_isa() == cpu::Isa::kAvx2) return with_avx2();
#endif
  return multiply_and_add<Vec128>();
}

}  // namespace

double peak_flops() {
  const double flops = with_current_isa() * thread_count();
  return flops /
         seconds_of([] { parallel_tasks(thread_count(), [](int) { with_current_isa(); }); });
}

double memory_bandwidth() {
  const NDArray a = NDArray::zeros({int64_t{1} << 26});
  const NDArray b = NDArray::zeros(a.shape());
  const cpu::MapLoop add = cpu::routines().map(Fn::add);
  const auto accumulate = [&](int64_t begin, int64_t end) {
    float* sum = cpu::pointer(a.address()) + begin;
    add(sum, sum, cpu::pointer(b.address()) + begin, sum, end - begin, 0);
  };
  return 3.0 * static_cast<double>(a.bytes()) /
         seconds_of([&] { parallel_for(a.size(), 1, accumulate); });
}

}  // namespace mx::bench
