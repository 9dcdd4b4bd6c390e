#pragma once

// Moving floats between lanes, and walking arrays a vector at a time.

#include "backend/cpu/simd/vector.h"

namespace mx::cpu::MX_ISA {

template <class Pattern, int... kLane>
MX_INLINE Vec shuffle(Vec a, Vec b, std::integer_sequence<int, kLane...> /*lanes*/) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pattern::source(kLane)...);
#else
  return __builtin_shuffle(a, b, Ints{Pattern::source(kLane)...});
#endif
}

/// Lane i of the result is lane Pattern::source(i) of `a` followed by `b`.
template <class Pattern>
MX_INLINE Vec shuffle(Vec a, Vec b) {
  return shuffle<Pattern>(a, b, std::make_integer_sequence<int, kLanes>());
}

/// Alternates between two vectors, starting from lane kFirst of each.
template <int kFirst>
struct Zip {
  static constexpr int source(int lane) { return kFirst + lane / 2 + lane % 2 * kLanes; }
};

/// Transposes kCount vectors, as rows of a matrix, into the same storage.
template <int kCount>
MX_INLINE void interleave(Vec (&rows)[kCount]) {
#pragma GCC unroll 4
  for (int pass = 1; pass < kCount; pass *= 2) {
    Vec zipped[kCount];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kCount / 2; ++i) {
      zipped[2 * i] = shuffle<Zip<0>>(rows[i], rows[i + kCount / 2]);
      zipped[2 * i + 1] = shuffle<Zip<kLanes / 2>>(rows[i], rows[i + kCount / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) rows[i] = zipped[i];
  }
}

// One body serves whole vectors and the last, partial one by taking either of these.
struct AllLanes {
  MX_INLINE Vec get(const float* from) const { return load(from); }
  MX_INLINE void put(float* to, Vec v) const { store(to, v); }
};

struct FirstLanes {
  int64_t count;
  MX_INLINE Vec get(const float* from) const { return load_partial(from, count); }
  MX_INLINE void put(float* to, Vec v) const { store_partial(to, v, count); }
};

}  // namespace mx::cpu::MX_ISA
