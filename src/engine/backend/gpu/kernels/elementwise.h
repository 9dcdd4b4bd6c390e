#pragma once

namespace mx::gpu::kernels {

/// What formulas may use besides C's math functions.
inline constexpr char kFormulaFunctions[] = R"(
#define choose(condition, x, y) ((condition) ? (x) : (y))
#define truth(condition) ((condition) ? 1.0f : 0.0f)
#define erfinv inverse_erf
#define normal_cdf(x) (0.5f * erfc((x) * -0.70710678f))
#define normal_density(x) (0.39894228f * exp((x) * (x) * -0.5f))

// Winitzki's approximation, refined by Newton's method. Near 1 only erfc keeps the digits.
FUNCTION float inverse_erf(float y) {
  const float size = fabs(y);
  if (size == 1.0f) return y * POSITIVE_INFINITY;
  const float w = log((1.0f - size) * (1.0f + size));
  const float t = 4.3307467f + 0.5f * w;
  float x = size < 0.1f ? 0.8862269f * size : sqrt(sqrt(t * t - w * 6.802721f) - t);
  for (int i = 0; i < 3; ++i) {
    const float excess = size < 0.5f ? erf(x) - size : (1.0f - size) - erfc(x);
    x -= excess * 0.8862269f * exp(x * x);
  }
  return copysign(x, y);
}

// Reflection, then the recurrence up to where the asymptotic series is accurate.
FUNCTION float digamma(float x) {
  float sum = 0.0f;
  if (x <= 0.0f) {
    if (x == floor(x)) return POSITIVE_INFINITY;
    sum = -3.14159265f / tan(3.14159265f * (x - round(x)));
    x = 1.0f - x;
  }
  for (; x < 6.0f; x += 1.0f) sum -= 1.0f / x;
  const float r = 1.0f / (x * x);
  return sum + log(x) - 0.5f / x - r * (0.083333333f - r * (0.0083333333f - r * 0.0039682540f));
}
)";

/// The same for float64. OpenCL cannot overload them, so this follows the float32 formulas.
inline constexpr char kFloat64FormulaFunctions[] = R"(
#undef erfinv
#define erfinv inverse_erf64
#define digamma digamma64
#undef normal_cdf
#define normal_cdf(x) (0.5 * erfc((x) * -0.7071067811865476))
#undef normal_density
#define normal_density(x) (0.3989422804014327 * exp((x) * (x) * -0.5))

FUNCTION float64 inverse_erf64(float64 y) {
  const float64 size = fabs(y);
  if (size == 1.0) return y * POSITIVE_INFINITY;
  const float64 w = log((1.0 - size) * (1.0 + size));
  const float64 t = 4.3307467 + 0.5 * w;
  float64 x = size < 0.1 ? 0.8862269 * size : sqrt(sqrt(t * t - w * 6.802721) - t);
  for (int i = 0; i < 5; ++i) {
    const float64 excess = size < 0.5 ? erf(x) - size : (1.0 - size) - erfc(x);
    x -= excess * 0.886226925452758 * exp(x * x);
  }
  return copysign(x, y);
}

FUNCTION float64 digamma64(float64 x) {
  float64 sum = 0.0;
  if (x <= 0.0) {
    if (x == floor(x)) return POSITIVE_INFINITY;
    sum = -3.141592653589793 / tan(3.141592653589793 * (x - round(x)));
    x = 1.0 - x;
  }
  for (; x < 12.0; x += 1.0) sum -= 1.0 / x;
  const float64 r = 1.0 / (x * x);
  const float64 tail = 1.0 / 240 - r * (1.0 / 132 - r * (691.0 / 32760));
  return sum + log(x) - 0.5 / x - r * (1.0 / 12 - r * (1.0 / 120 - r * (1.0 / 252 - r * tail)));
}
)";

/// What integer formulas may use.
inline constexpr char kIntegerFormulaFunctions[] = R"(
#define bits(x) ((uint64)(x))

FUNCTION uint64 integer_power(int64 base, int64 exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64 result = 1;
  for (uint64 rest = bits(exponent), factor = bits(base); rest != 0; rest >>= 1, factor *= factor) {
    if (rest & 1) result *= factor;
  }
  return result;
}
)";

/// All loads come first: outputs may alias inputs, so the compiler could not hoist them itself.
inline constexpr char kMap[] = R"(
  Inputs inputs[ITEMS];
  FOR_ITEMS(k) {
    const Index i = ITEM_POSITION(k);
    if (i < p.count) { LOAD(inputs[k]) }
  }
  FOR_ITEMS(k) {
    const Index i = ITEM_POSITION(k);
    if (i < p.count) { COMPUTE(inputs[k]) }
  }
)";

/// A thread has one pack of neighbouring elements.
inline constexpr char kPackedMap[] = R"(
  if (POSITION >= p.count / 8) return;
  const Index i = POSITION * 8;
  Inputs inputs;
  { LOAD(inputs) }
  COMPUTE(inputs)
)";

inline constexpr char kIota[] = R"(
  const Index i = POSITION;
  if (i < p.count) y[i] = (Value)i;
)";

}  // namespace mx::gpu::kernels
