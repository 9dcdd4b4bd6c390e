#pragma once

// Fills the table of depthwise_routines.h. Include it only inside a target region.

#include "backend/cpu/simd/lanes.h"

namespace mx::cpu::MX_ISA {

// A pass handles one vector of channels for kPixels pixels of a run. It is constructed, meets each
// place in the box, and is finished.

template <int kPixels, class Lanes>
struct ToTarget {
  MX_INLINE ToTarget(const StencilImage& image, int64_t /*target*/, int64_t channel, Lanes lanes) {
    const Vec bias = image.bias ? lanes.get(image.bias + channel) : Vec{};
    MX_UNROLLED for (int i = 0; i < kPixels; ++i) sums[i] = bias;
  }

  MX_INLINE void meet(const float* source, int64_t step, const float* tap, Lanes lanes) {
    const Vec weight = load(tap);
    MX_UNROLLED for (int i = 0; i < kPixels; ++i) {
      sums[i] = multiply_add(lanes.get(source + i * step), weight, sums[i]);
    }
  }

  MX_INLINE void finish(const StencilImage& image, int64_t target, Lanes lanes) const {
    const Vec floor = broadcast(image.relu ? 0 : -kInfinity);
    MX_UNROLLED for (int i = 0; i < kPixels; ++i) {
      lanes.put(image.target + target + i * image.steps.target_pixel, max(floor, sums[i]));
    }
  }

  Vec sums[kPixels];
};

template <int kPixels, class Lanes>
struct ToTaps {
  MX_INLINE ToTaps(const StencilImage& image, int64_t target, int64_t /*channel*/, Lanes lanes) {
    MX_UNROLLED for (int i = 0; i < kPixels; ++i) {
      factors[i] = lanes.get(image.target + target + i * image.steps.target_pixel);
    }
  }

  MX_INLINE void meet(const float* source, int64_t step, float* tap, Lanes lanes) const {
    Vec sum{};
    MX_UNROLLED for (int i = 0; i < kPixels; ++i) {
      sum = multiply_add(lanes.get(source + i * step), factors[i], sum);
    }
    store(tap, load(tap) + sum);
  }

  MX_INLINE void finish(const StencilImage& /*image*/, int64_t /*target*/, Lanes /*lanes*/) const {}

  Vec factors[kPixels];
};

template <class Pass, class Lanes>
MX_INLINE void cross_box(const StencilImage& image, const StencilRun& run, int64_t channel,
                         Lanes lanes) {
  const StencilSteps& steps = image.steps;
  Pass pass(image, run.target + channel, channel, lanes);
  for (int64_t d = 0; d < run.box[0]; ++d) {
    for (int64_t h = 0; h < run.box[1]; ++h) {
      int64_t source = run.source + channel + d * steps.source[0] + h * steps.source[1];
      int64_t tap = run.tap + channel + d * steps.tap[0] + h * steps.tap[1];
      for (int64_t w = 0; w < run.box[2]; ++w, source += steps.source[2], tap += steps.tap[2]) {
        pass.meet(image.source + source, steps.source_pixel, image.taps + tap, lanes);
      }
    }
  }
  pass.finish(image, run.target + channel, lanes);
}

/// Takes ever fewer pixels at once for those left over.
template <template <int, class> class Pass, int kPixels = 8>
MX_INLINE void cross_run(const StencilImage& image, StencilRun run) {
  const int64_t whole = image.channels / kLanes * kLanes;
  for (; run.pixels >= kPixels; run.pixels -= kPixels) {
    for (int64_t channel = 0; channel < whole; channel += kLanes) {
      cross_box<Pass<kPixels, AllLanes>>(image, run, channel, AllLanes{});
    }
    if (whole < image.channels) {
      cross_box<Pass<kPixels, FirstLanes>>(image, run, whole, FirstLanes{image.channels - whole});
    }
    run.target += kPixels * image.steps.target_pixel;
    run.source += kPixels * image.steps.source_pixel;
  }
  if constexpr (kPixels > 1) cross_run<Pass, kPixels == 8 ? 3 : 1>(image, run);
}

template <template <int, class> class Pass>
void cross_image(const StencilImage& operands) {
  // A copy, which the stores cannot alias.
  const StencilImage image = operands;
  for (int64_t i = 0; i < image.run_count; ++i) cross_run<Pass>(image, image.runs[i]);
}

// NOLINTNEXTLINE(misc-definitions-in-headers): one source file includes this for each namespace.
const DepthwiseRoutines& depthwise_routines() {
  static constexpr DepthwiseRoutines kRoutines{kLanes, cross_image<ToTarget>, cross_image<ToTaps>};
  return kRoutines;
}

}  // namespace mx::cpu::MX_ISA
