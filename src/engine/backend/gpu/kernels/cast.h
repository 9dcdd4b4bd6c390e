#pragma once

namespace mx::gpu::kernels {

/// Conversions in integer arithmetic, since many devices have neither float64 nor float16. A type
/// is its size in bytes and the bits of its fraction, of which an integer has none.
inline constexpr char kCastFunctions[] = R"(
// A finite one is magnitude * 2^exponent. Otherwise a magnitude of 0 is infinity, and others NaN.
typedef struct { uint64 magnitude; int exponent; bool is_negative, is_finite; } Number;

FUNCTION uint64 load_bits(GLOBAL const uint8* x, Index i, int bytes) {
  if (bytes == 1) return x[i];
  if (bytes == 2) return ((GLOBAL const uint16*)x)[i];
  if (bytes == 4) return ((GLOBAL const uint32*)x)[i];
  return ((GLOBAL const uint64*)x)[i];
}

FUNCTION void store_bits(GLOBAL uint8* y, Index i, int bytes, uint64 bits) {
  if (bytes == 1) y[i] = (uint8)bits;
  else if (bytes == 2) ((GLOBAL uint16*)y)[i] = (uint16)bits;
  else if (bytes == 4) ((GLOBAL uint32*)y)[i] = (uint32)bits;
  else ((GLOBAL uint64*)y)[i] = bits;
}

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

inline constexpr char kCast[] = R"(
  const Index i = POSITION;
  if (i >= p.count) return;
  const Number n = decode(load_bits(x, i, (int)p.from_bytes), 8 * (int)p.from_bytes,
                          (int)p.from_fraction, p.is_signed != 0);
  const uint64 bits = p.to_fraction == 0
      ? encode_integer(n) : encode_real(n, 8 * (int)p.to_bytes, (int)p.to_fraction);
  store_bits(y, i, (int)p.to_bytes, bits);
)";

/// Images arrive as bytes, so this conversion is part of a training step.
inline constexpr char kCastBytes[] = R"(
  uint8 values[ITEMS];
  FOR_ITEMS(k) if (ITEM_POSITION(k) < p.count) values[k] = x[ITEM_POSITION(k)];
  FOR_ITEMS(k) if (ITEM_POSITION(k) < p.count) y[ITEM_POSITION(k)] = (float)values[k];
)";

}  // namespace mx::gpu::kernels
