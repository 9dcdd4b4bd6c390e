#pragma once

// Elementary functions of vectors, within a few units in the last place, and with the C library's
// results for NaN and infinities. Denormals count as zero. Include it only inside a target region.

#include "backend/cpu/simd/vector.h"

namespace mx::cpu::MX_ISA {

// log(2) in two parts, the first so short that its product with any exponent is exact.
constexpr float kLog2High = 0.693359375f;
constexpr float kLog2Low = -2.12194440e-4f;

/// exp(x) as 2^power * (1 + fraction).
struct Exponential {
  Vec power;
  Vec fraction;
};

/// Adding this rounds a small float to an integer, and leaves that in the low bits.
constexpr float kRounder = 0x1.8p23f;

MX_INLINE Exponential split_exponential(Vec x) {
  const Vec power = multiply_add(x, broadcast(1.44269504f), broadcast(kRounder)) - kRounder;
  Vec r = multiply_add(power, broadcast(-kLog2High), x);
  r = multiply_add(power, broadcast(-kLog2Low), r);
  // With |r| below 0.35, Taylor's series is exact to float precision by the seventh power.
  Vec series = multiply_add(r, broadcast(1.0f / 5040), broadcast(1.0f / 720));
  series = multiply_add(series, r, broadcast(1.0f / 120));
  series = multiply_add(series, r, broadcast(1.0f / 24));
  series = multiply_add(series, r, broadcast(1.0f / 6));
  series = multiply_add(series, r, broadcast(0.5f));
  return {power, multiply_add(series, r * r, r)};
}

/// Rounds `power`, which must lie within the exponents of normal floats.
MX_INLINE Vec power_of_two(Vec power) { return from_bits(bits_of(power + (kRounder + 127)) << 23); }

/// Keeps NaN.
MX_INLINE Vec clamp(Vec x, float low, float high) {
  return min(broadcast(high), max(broadcast(low), x));
}

MX_INLINE Vec exp(Vec x) {
  const Exponential e = split_exponential(clamp(x, -105.0f, 89.0f));
#if MX_VECTOR_BITS == 512
  return _mm512_maskz_scalef_ps(kAllLanes, e.fraction + 1.0f, e.power);
#else
  // In two factors, since the power alone may overflow where the result does not.
  const Vec half = (e.power * 0.5f + kRounder) - kRounder;
  return (e.fraction + 1.0f) * power_of_two(half) * power_of_two(e.power - half);
#endif
}

/// For x between -87 and 88.
MX_INLINE Vec bounded_expm1(Vec x) {
  const Exponential e = split_exponential(x);
  const Vec scale = power_of_two(e.power);
  return multiply_add(scale, e.fraction, scale - 1.0f);
}

MX_INLINE Vec expm1(Vec x) { return x > 20.0f ? exp(x) : bounded_expm1(clamp(x, -20.0f, 20.0f)); }

MX_INLINE Vec tanh(Vec x) {
  const Vec grown = bounded_expm1(min(broadcast(20.0f), fabs(x + x)));
  return with_sign_of(grown / (grown + 2.0f), x);
}

MX_INLINE Vec sigmoid(Vec x) { return 1.0f / (1.0f + exp(-x)); }

/// The probability that a standard normal variable exceeds z, for z of at least 0, divided by
/// exp(-z^2 / 2). It is a minimax fit in t, within 2.1e-7 of its value until the tail underflows.
MX_INLINE Vec scaled_normal_tail(Vec z) {
  const Vec t = 1.0f / multiply_add(z, broadcast(0.3125f), broadcast(1.0f));
  Vec series = multiply_add(t, broadcast(0.035261305f), broadcast(-0.135512806f));
  series = multiply_add(series, t, broadcast(0.139835999f));
  series = multiply_add(series, t, broadcast(-0.00402015722f));
  series = multiply_add(series, t, broadcast(0.105122569f));
  series = multiply_add(series, t, broadcast(0.109761489f));
  series = multiply_add(series, t, broadcast(0.124888328f));
  return multiply_add(series, t, broadcast(0.124663374f)) * t;
}

// Far in the tails, these two lose the digits that rounding takes from x^2.
MX_INLINE Vec normal_density(Vec x) { return exp(x * x * -0.5f) * 0.398942280f; }

MX_INLINE Vec normal_cdf(Vec x) {
  const Vec tail = exp(x * x * -0.5f) * scaled_normal_tail(fabs(x));
  return x < 0.0f ? tail : 1.0f - tail;
}

MX_INLINE Vec erf(Vec x) {
  // Below 1, a minimax fit keeps the digits that a difference from 1 would lose.
  const Vec square = x * x;
  Vec series = multiply_add(square, broadcast(-0.00056312263f), broadcast(0.00491750732f));
  series = multiply_add(series, square, broadcast(-0.0267112767f));
  series = multiply_add(series, square, broadcast(0.11280179f));
  series = multiply_add(series, square, broadcast(-0.376123261f));
  series = multiply_add(series, square, broadcast(1.12837912f));
  const Vec tail = exp(-square) * scaled_normal_tail(fabs(x) * 1.41421356f);
  return square < 1.0f ? series * x : with_sign_of(1.0f - (tail + tail), x);
}

/// Keeps NaN.
MX_INLINE Vec relu(Vec x) { return max(Vec{}, x); }

MX_INLINE Vec log(Vec x) {
  // x = 2^power * m, with m between sqrt(1/2) and sqrt(2).
  constexpr uint32_t kRootHalfBits = 0x3F3504F3;
  const Words shifted = bits_of(x) - kRootHalfBits;
  const Vec power = to_float(reinterpret_cast<Ints>(shifted) >> 23);
  const Vec m = from_bits((shifted & 0x7FFFFFU) + kRootHalfBits);
  // log(m) = 2 atanh(s).
  const Vec s = (m - 1.0f) / (m + 1.0f);
  const Vec z = s * s;
  Vec series = multiply_add(z, broadcast(2.0f / 9), broadcast(2.0f / 7));
  series = multiply_add(series, z, broadcast(2.0f / 5));
  series = multiply_add(series, z, broadcast(2.0f / 3));
  Vec y = multiply_add(series * z, s, power * kLog2Low) + (s + s);
  y = multiply_add(power, broadcast(kLog2High), y);
  y = x < kInfinity ? y : x;
  y = x == 0.0f ? broadcast(-kInfinity) : y;
  return x < 0.0f ? broadcast(kNaN) : y;
}

MX_INLINE Vec log1p(Vec x) {
  const Vec sum = x + 1.0f;
  const Vec y = log(sum);
  // The second term restores what rounding took from the sum.
  return fabs(y) < kInfinity ? y + (x - (sum - 1.0f)) / sum : y;
}

MX_INLINE Vec trunc(Vec x) {
  const Vec size = fabs(x);
  const Vec whole = to_float(convert_lanes<Ints>(min(size, broadcast(0x1p23f))));
  return size < 0x1p23f ? with_sign_of(whole, x) : x;
}

MX_INLINE Vec floor(Vec x) {
  const Vec whole = trunc(x);
  return whole > x ? whole - 1.0f : whole;
}

MX_INLINE Vec ceil(Vec x) { return -floor(-x); }

MX_INLINE Vec round(Vec x) {
  const Vec size = fabs(x);
  const Vec whole = trunc(size);
  return with_sign_of(size - whole >= 0.5f ? whole + 1.0f : whole, x);
}

}  // namespace mx::cpu::MX_ISA
