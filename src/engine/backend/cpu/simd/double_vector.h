#pragma once

// vector.h for doubles, under the same names. Include it only inside a target region (dispatch.h).

#include "backend/cpu/simd/vector.h"

namespace mx::cpu::MX_ISA::doubles {

constexpr int64_t kLanes = MX_VECTOR_BITS / 64;

using Vec = double __attribute__((vector_size(MX_VECTOR_BITS / 8)));
using Words = uint64_t __attribute__((vector_size(MX_VECTOR_BITS / 8)));
/// The result of a comparison. Compilers differ on whether its lanes are long or long long.
using Mask = decltype(Vec{} < 0.0);

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

MX_INLINE Vec broadcast(double x) { return x - Vec{}; }

MX_INLINE Vec load(const double* from) {
  Vec v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

MX_INLINE void store(double* to, Vec v) { std::memcpy(to, &v, sizeof v); }

// load_partial and store_partial touch only the first `count` doubles, from 1 to kLanes. The other
// lanes load as zero.
#if MX_VECTOR_BITS == 512

MX_INLINE __mmask8 lane_mask(int64_t count) { return static_cast<__mmask8>((1U << count) - 1); }
MX_INLINE Vec load_partial(const double* from, int64_t count) {
  return _mm512_maskz_loadu_pd(lane_mask(count), from);
}
MX_INLINE void store_partial(double* to, Vec v, int64_t count) {
  _mm512_mask_storeu_pd(to, lane_mask(count), v);
}
MX_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return _mm512_fmadd_pd(a, b, c); }
MX_INLINE Vec sqrt(Vec a) { return _mm512_maskz_sqrt_pd(lane_mask(kLanes), a); }

#elif MX_VECTOR_BITS == 256

MX_INLINE __m256i lane_mask(int64_t count) {
  return reinterpret_cast<__m256i>(first_lanes(2 * count));
}
MX_INLINE Vec load_partial(const double* from, int64_t count) {
  return _mm256_maskload_pd(from, lane_mask(count));
}
MX_INLINE void store_partial(double* to, Vec v, int64_t count) {
  _mm256_maskstore_pd(to, lane_mask(count), v);
}
MX_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return _mm256_fmadd_pd(a, b, c); }
MX_INLINE Vec sqrt(Vec a) { return _mm256_sqrt_pd(a); }

#else

MX_INLINE Vec load_partial(const double* from, int64_t count) {
  return Vec{from[0], count > 1 ? from[1] : 0.0};
}
MX_INLINE void store_partial(double* to, Vec v, int64_t count) {
  to[0] = v[0];
  if (count > 1) to[1] = v[1];
}

#ifdef __aarch64__
MX_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return vfmaq_f64(c, a, b); }
MX_INLINE Vec sqrt(Vec a) { return vsqrtq_f64(a); }
#elif defined(__SSE2__)
MX_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return a * b + c; }
MX_INLINE Vec sqrt(Vec a) { return _mm_sqrt_pd(a); }
#else
MX_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return a * b + c; }
MX_INLINE Vec sqrt(Vec a) { return Vec{std::sqrt(a[0]), std::sqrt(a[1])}; }
#endif

#endif

/// For a loop whose one body serves whole vectors and the last, with `left` doubles to go.
MX_INLINE Vec load_up_to(const double* from, int64_t left) {
  return __builtin_expect(left >= kLanes, 1) ? load(from) : load_partial(from, left);
}

/// One core reads memory fastest as several streams that lie far apart and each run straight on.
/// So a loop over the rows of a matrix takes one row from each of this many parts of it at a time.
constexpr int64_t kStreams = 8;

/// The rows in each part. Rows shorter than a cache line are too little work to be limited by
/// memory, and are taken all at once, which keeps their sums in registers.
MX_INLINE int64_t rows_per_stream(int64_t rows, int64_t stride) {
  return stride < 8 ? 1 : (rows + kStreams - 1) / kStreams;
}

MX_INLINE Words bits_of(Vec a) { return reinterpret_cast<Words>(a); }
MX_INLINE Vec from_bits(Words a) { return reinterpret_cast<Vec>(a); }

constexpr uint64_t kSignBit = uint64_t{1} << 63;

MX_INLINE Vec fabs(Vec a) { return from_bits(bits_of(a) & ~kSignBit); }

/// `size` must not be negative.
MX_INLINE Vec with_sign_of(Vec size, Vec sign) {
  return from_bits(bits_of(size) | (bits_of(sign) & kSignBit));
}

MX_INLINE double sum_of_lanes(Vec a) {
#if MX_VECTOR_BITS > 128
#if MX_VECTOR_BITS == 512
  const __m256d four =
      _mm512_maskz_extractf64x4_pd(0xF, a, 0) + _mm512_maskz_extractf64x4_pd(0xF, a, 1);
#else
  const __m256d four = a;
#endif
  const __m128d two = _mm256_castpd256_pd128(four) + _mm256_extractf128_pd(four, 1);
  return two[0] + two[1];
#else
  return a[0] + a[1];
#endif
}

}  // namespace mx::cpu::MX_ISA::doubles
