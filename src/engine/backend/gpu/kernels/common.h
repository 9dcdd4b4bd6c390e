#pragma once

// Each kernel is the body of a function. KernelText declares its buffers, and `p`, the struct of
// its parameters, from what the launch code gives it.

namespace mx::gpu::kernels {

/// Elements that a thread of a streaming kernel keeps in flight, to hide the memory's latency.
constexpr int kItems = 4;

/// Follows the prelude in every source. WIDE says whether positions need 64 bits.
inline constexpr char kCommon[] = R"(
#if WIDE
typedef int64 Index;
#else
typedef int Index;
#endif

#define POSITION ((Index)GROUP * GROUP_SIZE + THREAD)
#define ITEM_POSITION(k) (((Index)GROUP * ITEMS + (k)) * GROUP_SIZE + THREAD)
#define FOR_ITEMS(k) UNROLL for (int k = 0; k < ITEMS; ++k)
#define POSITIVE_INFINITY float_from_bits(0x7F800000u)

typedef struct { Index value, multiplier, shift; } Divisor;

FUNCTION Index least(Index a, Index b) { return a < b ? a : b; }
FUNCTION Index greatest(Index a, Index b) { return a > b ? a : b; }

// GPUs have no instruction for integer division. n must not be negative.
FUNCTION Index divide(Index n, Divisor d) {
#if WIDE
  return n / d.value;
#else
  return (Index)((multiply_high((uint32)n, (uint32)d.multiplier) + (uint32)n) >> d.shift);
#endif
}

// Takes the fastest coordinate off a position.
FUNCTION Index peel(Index* position, Divisor extent) {
  const Index rest = divide(*position, extent);
  const Index coordinate = *position - rest * extent.value;
  *position = rest;
  return coordinate;
}
)";

}  // namespace mx::gpu::kernels
