#pragma once

// Philox, as in base/random.h, with one block in each lane.

#include "backend/cpu/simd/lanes.h"
#include "backend/cpu/simd/vector_math.h"

namespace mx::cpu::MX_ISA {

using Longs = uint64_t __attribute__((vector_size(MX_VECTOR_BITS / 8)));

/// The full products of the low halves. Compilers do not find these instructions themselves.
MX_INLINE Longs multiply_low(Longs a, uint32_t b) {
#if MX_VECTOR_BITS == 512
  return reinterpret_cast<Longs>(
      _mm512_maskz_mul_epu32(0xFF, reinterpret_cast<__m512i>(a), _mm512_set1_epi64(b)));
#elif MX_VECTOR_BITS == 256
  return reinterpret_cast<Longs>(
      _mm256_mul_epu32(reinterpret_cast<__m256i>(a), _mm256_set1_epi64x(b)));
#elif defined(__SSE2__)
  return reinterpret_cast<Longs>(_mm_mul_epu32(reinterpret_cast<__m128i>(a), _mm_set1_epi64x(b)));
#else
  return (a & 0xFFFFFFFFU) * b;
#endif
}

struct WideProduct {
  Words high;
  Words low;
};

MX_INLINE WideProduct multiply_wide(Words a, uint32_t b) {
  constexpr uint64_t kLow = 0xFFFFFFFF;
  const Longs even = multiply_low(reinterpret_cast<Longs>(a), b);
  const Longs odd = multiply_low(reinterpret_cast<Longs>(a) >> 32, b);
  return {reinterpret_cast<Words>((even >> 32) | (odd & ~kLow)),
          reinterpret_cast<Words>((even & kLow) | (odd << 32))};
}

MX_INLINE void draw_uniforms(Vec (&u)[4], const RandomKey& key, uint32_t stream, uint32_t block) {
  Words c[] = {reinterpret_cast<Words>(lane_numbers()) + block, Words{} + stream, Words{} + key[2],
               Words{} + key[3]};
#pragma GCC unroll 10
  for (uint32_t i = 0; i < 10; ++i) {
    const WideProduct p0 = multiply_wide(c[0], kPhiloxMultiplier0);
    const WideProduct p1 = multiply_wide(c[2], kPhiloxMultiplier1);
    c[0] = p1.high ^ c[1] ^ (key[0] + i * kPhiloxWeyl0);
    c[1] = p1.low;
    c[2] = p0.high ^ c[3] ^ (key[1] + i * kPhiloxWeyl1);
    c[3] = p0.low;
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) u[i] = to_float(reinterpret_cast<Ints>(c[i] >> 8)) * 0x1p-24f;
}

/// sin(2 pi turns), for at most a quarter of a turn either way, by Taylor's series.
MX_INLINE Vec sine_of_turns(Vec turns) {
  const Vec t = turns * 6.283185307179586f;
  const Vec z = t * t;
  Vec series = multiply_add(z, broadcast(-1.0f / 39916800.0f), broadcast(1.0f / 362880));
  series = multiply_add(series, z, broadcast(-1.0f / 5040));
  series = multiply_add(series, z, broadcast(1.0f / 120));
  series = multiply_add(series, z, broadcast(-1.0f / 6));
  return multiply_add(series * z, t, t);
}

/// Box and Muller's transform of two uniform samples.
MX_INLINE void make_normal(Vec& first, Vec& second) {
  const Vec radius = sqrt(-2.0f * log(1.0f - first));
  const Vec remaining = 0.5f - second;
  const Vec size = fabs(remaining);
  first = radius * sine_of_turns(size - 0.25f);
  second = radius * sine_of_turns(with_sign_of(min(size, 0.5f - size), remaining));
}

template <bool kIsNormal>
void sample(float* to, int64_t count, const RandomKey& key, uint32_t stream, uint32_t block) {
  for (; count > 0; block += kLanes) {
    Vec samples[4];
    draw_uniforms(samples, key, stream, block);
    if constexpr (kIsNormal) {
      make_normal(samples[0], samples[1]);
      make_normal(samples[2], samples[3]);
    }
    interleave(samples);
#pragma GCC unroll 4
    for (const Vec& v : samples) {
      if (count < kLanes) return store_partial(to, v, count);
      store(to, v);
      to += kLanes;
      count -= kLanes;
    }
  }
}

}  // namespace mx::cpu::MX_ISA
