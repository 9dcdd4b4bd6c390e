#pragma once

namespace mx::gpu::kernels {

/// Elements that a thread moves at once where there is bfloat16: 16 bytes of that type.
constexpr int kPack = 8;

/// A bfloat16 is the upper half of a float's bits. Narrowing rounds halves to even.
inline constexpr char kBfloat16Functions[] = R"(
#ifndef HAS_BFLOAT16
#define HAS_BFLOAT16
FUNCTION float from_bfloat16(uint16 bits) { return float_from_bits((uint32)bits << 16); }
FUNCTION uint16 to_bfloat16(float value) {
  const uint32 bits = bits_of_float(value);
  if ((bits & 0x7FFFFFFFu) > 0x7F800000u) return (uint16)((bits >> 16 & 0x8000u) | 0x7FC0u);
  return (uint16)((bits + 0x7FFFu + (bits >> 16 & 1u)) >> 16);
}
#endif
)";

/// load_pack() and store_pack() move eight words of 16 or 32 bits between device memory and a
/// private array. CUDA's wide accesses need an alignment that a view of an array may lack.
inline constexpr char kPackFunctions[] = R"(
#define FOR_PACK(l) UNROLL for (int l = 0; l < 8; ++l)
#ifdef __OPENCL_VERSION__
#define load_pack(to, from) vstore8(vload8(0, from), 0, to)
#define store_pack(to, from) vstore8(vload8(0, from), 0, to)
#else
#define IS_ALIGNED(pointer) (((uint64)(pointer) & 15) == 0)
FUNCTION void load_pack(uint16* to, const uint16* from) {
  if (IS_ALIGNED(from)) {
    const uint4 v = *(const uint4*)from;
    const uint32 pairs[4] = {v.x, v.y, v.z, v.w};
    FOR_PACK(l) to[l] = (uint16)(pairs[l / 2] >> (l % 2 * 16));
  } else {
    FOR_PACK(l) to[l] = from[l];
  }
}
FUNCTION void load_pack(uint32* to, const uint32* from) {
  if (IS_ALIGNED(from)) {
    const uint4 a = ((const uint4*)from)[0], b = ((const uint4*)from)[1];
    const uint32 words[8] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
    FOR_PACK(l) to[l] = words[l];
  } else {
    FOR_PACK(l) to[l] = from[l];
  }
}
FUNCTION void store_pack(uint16* to, const uint16* from) {
#define PAIR(l) ((uint32)from[l] | (uint32)from[l + 1] << 16)
  if (IS_ALIGNED(to)) {
    *(uint4*)to = uint4{PAIR(0), PAIR(2), PAIR(4), PAIR(6)};
  } else {
    FOR_PACK(l) to[l] = from[l];
  }
}
FUNCTION void store_pack(uint32* to, const uint32* from) {
  if (IS_ALIGNED(to)) {
    ((uint4*)to)[0] = uint4{from[0], from[1], from[2], from[3]};
    ((uint4*)to)[1] = uint4{from[4], from[5], from[6], from[7]};
  } else {
    FOR_PACK(l) to[l] = from[l];
  }
}
#endif
)";

}  // namespace mx::gpu::kernels
