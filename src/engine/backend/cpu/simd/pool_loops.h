#pragma once

#include "backend/cpu/simd/lanes.h"

namespace mx::cpu::MX_ISA {

/// Windows move through memory in several interleaved rows, which processors foresee badly.
MX_INLINE void prefetch_ahead(const float* at) { __builtin_prefetch(at + 2048, 0, 2); }

// A pass handles one vector of channels of one window, whose offsets in the input and the output
// are `in` and `out`. It is repeatable if doing so twice does no harm.

template <bool kIsMax>
struct PoolForward {
  static constexpr bool kIsRepeatable = true;

  template <class Lanes>
  static MX_INLINE void window(const PoolImage& image, const PoolRun& run, int64_t in, int64_t out,
                               Lanes lanes) {
    Vec y = run.tap_count > 0 ? lanes.get(image.x + in) : Vec{};
#pragma GCC unroll 4
    for (int64_t t = 1; t < run.tap_count; ++t) {
      prefetch_ahead(image.x + in + run.taps[t]);
      const Vec x = lanes.get(image.x + in + run.taps[t]);
      // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself.
      y = kIsMax ? (y != y ? y : max(y, x)) : y + x;
    }
    lanes.put(image.result + out, kIsMax ? y : y * run.scale);
  }
};

template <bool kIsMax, bool kOverlaps>
struct PoolBackward {
  static constexpr bool kIsRepeatable = !kOverlaps;

  template <class Lanes>
  static MX_INLINE void window(const PoolImage& image, const PoolRun& run, int64_t in, int64_t out,
                               Lanes lanes) {
    Vec unclaimed = lanes.get(image.gradient + out);
    const Vec y = kIsMax ? lanes.get(image.y + out) : Vec{};
#pragma GCC unroll 4
    for (int64_t t = 0; t < run.tap_count; ++t) {
      const int64_t at = in + run.taps[t];
      prefetch_ahead(image.result + at);
      Vec share = unclaimed * run.scale;
      if constexpr (kIsMax) {
        prefetch_ahead(image.x + at);
        const Vec x = lanes.get(image.x + at);
        share = x == y ? unclaimed : Vec{};
        unclaimed = x == y ? Vec{} : unclaimed;
      }
      lanes.put(image.result + at, kOverlaps ? lanes.get(image.result + at) + share : share);
    }
  }
};

// The arguments are copies, which stores cannot alias, so their fields stay in registers.
template <class Pass>
MX_INLINE void pool_run(PoolImage image, PoolRun run) {
  const int64_t whole = image.channels / kLanes * kLanes;
  const int64_t last = image.channels - kLanes;
  int64_t in = run.input;
  int64_t out = run.output;
  for (int64_t pixel = 0; pixel < run.pixels; ++pixel, in += image.step, out += image.channels) {
    for (int64_t c = 0; c < whole; c += kLanes)
      Pass::window(image, run, in + c, out + c, AllLanes{});
    if (whole == image.channels) continue;
    // Going over some channels again is faster than masking them.
    if (Pass::kIsRepeatable && whole > 0) {
      Pass::window(image, run, in + last, out + last, AllLanes{});
    } else {
      Pass::window(image, run, in + whole, out + whole, FirstLanes{image.channels - whole});
    }
  }
}

template <class Pass>
void pool_image(const PoolImage& image) {
  for (int64_t i = 0; i < image.run_count; ++i) {
    const PoolRun& run = image.runs[i];
    if (run.tap_count == 4) {
      // Most windows are 2 by 2, and with their size known the loop over them unrolls.
      const int64_t taps[] = {0, run.taps[1], run.taps[2], run.taps[3]};
      pool_run<Pass>(image, {run.input, run.output, run.pixels, taps, 4, run.scale});
    } else {
      pool_run<Pass>(image, run);
    }
  }
}

inline PoolLoop pool_loop(bool is_max) {
  return is_max ? pool_image<PoolForward<true>> : pool_image<PoolForward<false>>;
}

inline PoolLoop pool_gradient_loop(bool is_max, bool overlaps) {
  if (is_max)
    return overlaps ? pool_image<PoolBackward<true, true>> : pool_image<PoolBackward<true, false>>;
  return overlaps ? pool_image<PoolBackward<false, true>> : pool_image<PoolBackward<false, false>>;
}

}  // namespace mx::cpu::MX_ISA
