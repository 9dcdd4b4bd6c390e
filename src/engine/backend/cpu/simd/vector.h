#pragma once

// The vector type of one instruction set. Include it only inside a target region (dispatch.h).

#define MX_INLINE inline __attribute__((always_inline))

// An array stays in registers only if every loop over it is unrolled, which -O2 does not do
// unasked.
#ifdef __clang__
#define MX_UNROLLED _Pragma("unroll")
#else
#define MX_UNROLLED _Pragma("GCC unroll 16")
#endif

namespace mx::cpu::MX_ISA {

constexpr int kLanes = MX_VECTOR_BITS / 32;

#if MX_VECTOR_BITS == 512 || defined(__aarch64__)
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif

using Vec = float __attribute__((vector_size(MX_VECTOR_BITS / 8)));
/// Also the result of a comparison: all bits set where it holds.
using Ints = int32_t __attribute__((vector_size(MX_VECTOR_BITS / 8)));
using Words = uint32_t __attribute__((vector_size(MX_VECTOR_BITS / 8)));

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

// Subtracting zero, unlike adding it, keeps -0 and so compiles to nothing.
MX_INLINE Vec broadcast(float x) { return x - Vec{}; }

MX_INLINE Vec load(const float* from) {
  Vec v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

MX_INLINE void store(float* to, Vec v) { std::memcpy(to, &v, sizeof v); }

/// 0, 1, 2 and so on.
MX_INLINE Ints lane_numbers() {
  static constexpr int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  Ints v;
  std::memcpy(&v, kNumbers, sizeof v);
  return v;
}

MX_INLINE Ints first_lanes(int64_t count) { return lane_numbers() < static_cast<int32_t>(count); }

// load_partial and store_partial touch only the first `count` floats, from 0 to kLanes. The other
// lanes load as zero. max and min give `b` if either is NaN.
#if MX_VECTOR_BITS == 512

// GCC 12 warns of an uninitialised variable in the unmasked forms of several intrinsics.
constexpr __mmask16 kAllLanes = 0xFFFF;

MX_INLINE __mmask16 lane_mask(int64_t count) { return static_cast<__mmask16>((1U << count) - 1); }
MX_INLINE Vec load_partial(const float* from, int64_t count) {
  return _mm512_maskz_loadu_ps(lane_mask(count), from);
}
MX_INLINE void store_partial(float* to, Vec v, int64_t count) {
  _mm512_mask_storeu_ps(to, lane_mask(count), v);
}
MX_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
MX_INLINE Vec max(Vec a, Vec b) { return _mm512_maskz_max_ps(kAllLanes, a, b); }
MX_INLINE Vec min(Vec a, Vec b) { return _mm512_maskz_min_ps(kAllLanes, a, b); }
MX_INLINE Vec sqrt(Vec a) { return _mm512_maskz_sqrt_ps(kAllLanes, a); }

#elif MX_VECTOR_BITS == 256

MX_INLINE Vec load_partial(const float* from, int64_t count) {
  return _mm256_maskload_ps(from, reinterpret_cast<__m256i>(first_lanes(count)));
}
MX_INLINE void store_partial(float* to, Vec v, int64_t count) {
  _mm256_maskstore_ps(to, reinterpret_cast<__m256i>(first_lanes(count)), v);
}
MX_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
MX_INLINE Vec max(Vec a, Vec b) { return _mm256_max_ps(a, b); }
MX_INLINE Vec min(Vec a, Vec b) { return _mm256_min_ps(a, b); }
MX_INLINE Vec sqrt(Vec a) { return _mm256_sqrt_ps(a); }

#else

MX_INLINE Vec load_partial(const float* from, int64_t count) {
  if (count >= kLanes) return load(from);
  return Vec{count > 0 ? from[0] : 0.0f, count > 1 ? from[1] : 0.0f, count > 2 ? from[2] : 0.0f};
}
MX_INLINE void store_partial(float* to, Vec v, int64_t count) {
  if (count >= kLanes) return store(to, v);
  if (count > 0) to[0] = v[0];
  if (count > 1) to[1] = v[1];
  if (count > 2) to[2] = v[2];
}
MX_INLINE Vec max(Vec a, Vec b) { return a > b ? a : b; }
MX_INLINE Vec min(Vec a, Vec b) { return a < b ? a : b; }

#ifdef __aarch64__
MX_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
MX_INLINE Vec sqrt(Vec a) { return vsqrtq_f32(a); }
#elif defined(__SSE2__)
MX_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return a * b + c; }
MX_INLINE Vec sqrt(Vec a) { return _mm_sqrt_ps(a); }
#else
MX_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return a * b + c; }
MX_INLINE Vec sqrt(Vec a) {
  return Vec{std::sqrt(a[0]), std::sqrt(a[1]), std::sqrt(a[2]), std::sqrt(a[3])};
}
#endif

#endif

MX_INLINE Words bits_of(Vec a) { return reinterpret_cast<Words>(a); }
MX_INLINE Vec from_bits(Words a) { return reinterpret_cast<Vec>(a); }

/// Converts each lane, as static_cast does.
template <class To, class From>
MX_INLINE To convert_lanes(From a) {
#if defined(__clang__) || __GNUC__ >= 9
  return __builtin_convertvector(a, To);
#else
  To result{};
  for (int i = 0; i < kLanes; ++i) result[i] = a[i];
  return result;
#endif
}

MX_INLINE Vec to_float(Ints a) { return convert_lanes<Vec>(a); }

MX_INLINE Vec fabs(Vec a) { return from_bits(bits_of(a) & 0x7FFFFFFFU); }

/// `size` must not be negative.
MX_INLINE Vec with_sign_of(Vec size, Vec sign) {
  return from_bits(bits_of(size) | (bits_of(sign) & 0x80000000U));
}

/// Lane i of the result is lane i ^ kDistance.
template <int kDistance, int... kLane>
MX_INLINE Vec swap_lanes(Vec a, std::integer_sequence<int, kLane...> /*lanes*/) {
#ifdef __clang__
  return __builtin_shufflevector(a, a, (kLane ^ kDistance)...);
#else
  return __builtin_shuffle(a, Ints{(kLane ^ kDistance)...});
#endif
}

/// Combines all the lanes, and leaves the result in each.
template <Vec (*kCombine)(Vec, Vec), int kDistance = kLanes / 2>
MX_INLINE Vec fold_lanes(Vec a) {
  a = kCombine(a, swap_lanes<kDistance>(a, std::make_integer_sequence<int, kLanes>()));
  if constexpr (kDistance > 1) a = fold_lanes<kCombine, kDistance / 2>(a);
  return a;
}

MX_INLINE Vec add(Vec a, Vec b) { return a + b; }

}  // namespace mx::cpu::MX_ISA
