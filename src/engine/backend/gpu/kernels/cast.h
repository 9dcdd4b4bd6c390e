#pragma once

namespace mx::gpu::kernels {

/// Conversions in integer arithmetic, since many devices have neither float64 nor float16. A type
/// is its width and the bits of its fraction, of which an integer has none.
inline constexpr char kCastFunctions[] = R"(
// A finite one is magnitude * 2^exponent. Otherwise a magnitude of 0 is infinity, and others NaN.
typedef struct { uint64 magnitude; int exponent; bool is_negative, is_finite; } Number;

FUNCTION Number decode(uint64 bits, int width, int fraction, bool is_signed) {
  Number n = {bits, 0, is_signed && bits >> (width - 1) != 0, true};
  if (fraction == 0) {
    if (n.is_negative) n.magnitude = (0 - bits) & (~(uint64)0 >> (64 - width));
    return n;
  }
  const int top = (1 << (width - 1 - fraction)) - 1;
  const int field = (int)(bits >> fraction) & top;
  n.is_finite = field != top;
  n.magnitude = bits & (((uint64)1 << fraction) - 1);
  if (field != 0 && n.is_finite) n.magnitude |= (uint64)1 << fraction;
  n.exponent = (field == 0 ? 1 : field) - top / 2 - fraction;
  return n;
}

// Saturates at the limits of int64, which a narrower type then wraps.
FUNCTION uint64 encode_integer(Number n) {
  if ((!n.is_finite && n.magnitude != 0) || n.exponent <= -64) return 0;
  if (!n.is_finite || n.exponent >= leading_zeros64(n.magnitude)) {
    return ((uint64)1 << 63) - (n.is_negative ? 0 : 1);
  }
  const uint64 size = n.exponent < 0 ? n.magnitude >> -n.exponent : n.magnitude << n.exponent;
  return n.is_negative ? 0 - size : size;
}

// Rounds to the nearest, and halves to even.
FUNCTION uint64 encode_real(Number n, int width, int fraction) {
  const int top = (1 << (width - 1 - fraction)) - 1;
  const uint64 sign = (uint64)n.is_negative << (width - 1);
  const uint64 infinity = sign | (uint64)top << fraction;
  if (!n.is_finite) return infinity | (uint64)(n.magnitude != 0) << (fraction - 1);
  if (n.magnitude == 0) return sign;

  const int zeros = leading_zeros64(n.magnitude);
  const uint64 digits = n.magnitude << zeros;
  const int field = n.exponent + 63 - zeros + top / 2;
  if (field >= top) return infinity;
  const int dropped = 63 - fraction + (field < 1 ? 1 - field : 0);
  if (dropped > 64) return sign;
  uint64 kept = digits >> (dropped - 1) >> 1;
  if (((digits << (64 - dropped)) | (kept & 1)) > (uint64)1 << 63) ++kept;
  // The leading digit adds one to the exponent's field, and so does a carry out of the rounding.
  return sign | (((uint64)(field < 1 ? 0 : field - 1) << fraction) + kept);
}
)";

}  // namespace mx::gpu::kernels
