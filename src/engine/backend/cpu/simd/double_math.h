#pragma once

// Elementary functions of vectors of doubles, with the C library's results for NaN, infinities,
// denormals and signed zeros. A NaN keeps its payload, which is what tells R's NA apart.

#include "backend/cpu/simd/double_vector.h"

namespace mx::cpu::MX_ISA::doubles {

// log(2) in two parts, the first so short that its product with any exponent is exact.
constexpr double kLog2High = 0x1.62e42fefp-1;
constexpr double kLog2Low = 0x1.473de6af278edp-34;

/// Adding this rounds a small double to an integer, and leaves that in the low bits.
constexpr double kRounder = 0x1.8p52;

/// The constant term comes first. Odd and even powers are summed apart, which halves the chain of
/// operations that wait for each other.
template <int kCount>
MX_INLINE Vec polynomial(Vec x, const double (&terms)[kCount]) {
  static_assert(kCount % 2 == 0);
  const Vec square = x * x;
  Vec even = broadcast(terms[kCount - 2]);
  Vec odd = broadcast(terms[kCount - 1]);
  MX_UNROLLED
  for (int i = kCount - 4; i >= 0; i -= 2) {
    even = multiply_add(even, square, broadcast(terms[i]));
    odd = multiply_add(odd, square, broadcast(terms[i + 1]));
  }
  return multiply_add(odd, x, even);
}

/// exp(x) as 2^power * (1 + head + tail). The head is exact, and the tail is much smaller.
struct Exponential {
  Vec power;
  Vec head;
  Vec tail;
};

MX_INLINE Exponential split_exponential(Vec x) {
  // With |r| below 0.35, Taylor's series is exact to double precision by the thirteenth power.
  static constexpr double kSeries[] = {
      1.0 / 2,     1.0 / 6,      1.0 / 24,      1.0 / 120,      1.0 / 720,       1.0 / 5040,
      1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800};
  const Vec power = multiply_add(x, broadcast(1.4426950408889634), broadcast(kRounder)) - kRounder;
  const Vec head = multiply_add(power, broadcast(-kLog2High), x);
  const Vec rest = power * -kLog2Low;
  const Vec r = head + rest;
  return {power, head, multiply_add(polynomial(r, kSeries), r * r, rest)};
}

/// `power` must be the exponent of a normal double.
MX_INLINE Vec power_of_two(Vec power) {
  return from_bits(bits_of(power + (kRounder + 1023)) << 52);
}

/// Keeps NaN.
MX_INLINE Vec clamp(Vec x, double low, double high) {
  x = x < low ? broadcast(low) : x;
  return x > high ? broadcast(high) : x;
}

MX_INLINE Vec exp(Vec x) {
  const Exponential e = split_exponential(clamp(x, -746, 710));
  const Vec y = (e.head + e.tail) + 1.0;
#if MX_VECTOR_BITS == 512
  return _mm512_maskz_scalef_pd(lane_mask(kLanes), y, e.power);
#else
  // In two factors, since the power alone may overflow where the result does not.
  const Vec half = (e.power * 0.5 + kRounder) - kRounder;
  return y * power_of_two(half) * power_of_two(e.power - half);
#endif
}

MX_INLINE Vec expm1(Vec x) {
  const Exponential e = split_exponential(clamp(x, -40, 710));
  // Half of the result, since 2^power may overflow where the result does not.
  const Vec scale = power_of_two(e.power - 1.0);
  const Vec half = multiply_add(scale, e.tail, multiply_add(scale, e.head, scale - 0.5));
  return fabs(x) < 0x1p-54 ? x : half + half;
}

MX_INLINE Vec tanh(Vec x) {
  const Vec grown = expm1(clamp(fabs(x + x), 0, 40));
  return with_sign_of(grown / (grown + 2.0), x);
}

/// A positive normal number as 2^power * (1 + fraction), the last between sqrt(1/2) and sqrt(2).
struct Factors {
  Vec power;
  Vec fraction;
};

MX_INLINE Factors split_binary(Vec x) {
  constexpr uint64_t kRootHalf = 0x3FE6A09E667F3BCD;
  constexpr uint64_t kOne = 0x3FF0000000000000;
  constexpr uint64_t kSignificand = (uint64_t{1} << 52) - 1;
  const Words shifted = bits_of(x) + (kOne - kRootHalf);
  // Only AVX-512 converts 64-bit integers, so the exponent goes into the low bits of a double.
  return {from_bits(shifted >> 52 | bits_of(broadcast(kRounder))) - (kRounder + 1023),
          from_bits((shifted & kSignificand) + kRootHalf) - 1.0};
}

/// The logarithm of a number, plus a small `extra`.
MX_INLINE Vec log_of_factors(Vec power, Vec f, Vec extra) {
  // log(1 + f) = 2 atanh(s) = 2s + s * series. Since 2s = f - f^2/2 + s * f^2/2, the exact f can
  // lead, and the rounding of s reaches only a small term.
  static constexpr double kSeries[] = {2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,  2.0 / 11,
                                       2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21};
  const Vec s = f / (f + 2.0);
  const Vec z = s * s;
  const Vec half_square = f * f * 0.5;
  const Vec small = multiply_add(s, multiply_add(polynomial(z, kSeries), z, half_square),
                                 multiply_add(power, broadcast(kLog2Low), extra));
  return multiply_add(power, broadcast(kLog2High), f + (small - half_square));
}

/// `y` where x is positive and finite, and otherwise the logarithm of x.
MX_INLINE Vec with_edges_of_log(Vec x, Vec y) {
  y = x < kInfinity ? y : x;
  y = x == 0.0 ? broadcast(-kInfinity) : y;
  return x < 0.0 ? broadcast(kNaN) : y;
}

MX_INLINE Vec log(Vec x) {
  const Factors parts = split_binary(x < 0x1p-1022 ? x * 0x1p52 : x);
  const Vec power = x < 0x1p-1022 ? parts.power - 52.0 : parts.power;
  return with_edges_of_log(x, log_of_factors(power, parts.fraction, Vec{}));
}

MX_INLINE Vec log1p(Vec x) {
  const Vec sum = x + 1.0;
  const Factors parts = split_binary(sum);
  // Near zero x is itself the fraction. Elsewhere a term restores what rounding took from the sum.
  const Vec lost = parts.power == 0.0 ? Vec{} : (x - (sum - 1.0)) / sum;
  const Vec y = log_of_factors(parts.power, parts.power == 0.0 ? x : parts.fraction, lost);
  return x == 0.0 ? x : with_edges_of_log(sum, y);
}

MX_INLINE Vec trunc(Vec x) {
  const Vec size = fabs(x);
  const Vec nearest = (size + 0x1p52) - 0x1p52;
  return size < 0x1p52 ? with_sign_of(nearest > size ? nearest - 1.0 : nearest, x) : x;
}

MX_INLINE Vec floor(Vec x) {
  const Vec whole = trunc(x);
  return whole > x ? whole - 1.0 : whole;
}

MX_INLINE Vec ceil(Vec x) { return -floor(-x); }

MX_INLINE Vec round(Vec x) {
  const Vec size = fabs(x);
  const Vec whole = trunc(size);
  return with_sign_of(size - whole >= 0.5 ? whole + 1.0 : whole, x);
}

}  // namespace mx::cpu::MX_ISA::doubles
