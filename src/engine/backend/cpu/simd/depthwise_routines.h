#pragma once

#include <array>
#include <cstdint>

#include "backend/cpu/simd/dispatch.h"

// A depthwise convolution multiplies channels side by side in the lanes of a vector. Each target
// pixel meets a box of source pixels, and a box of taps. Offsets and steps count floats.

namespace mx::cpu {

/// Evenly spaced pixels of one line of the target, whose boxes the border cuts alike.
struct StencilRun {
  int64_t target = 0;
  int64_t source = 0;
  int64_t tap = 0;
  int64_t pixels = 1;
  std::array<int64_t, 3> box{};
};

struct StencilSteps {
  /// From one pixel of a run to the next.
  int64_t target_pixel = 0;
  int64_t source_pixel = 0;
  /// Along each axis of a box.
  std::array<int64_t, 3> source{};
  std::array<int64_t, 3> tap{};
};

/// Runs of one image, and their operands. The channels of each tap are padded to whole vectors.
struct StencilImage {
  const StencilRun* runs = nullptr;
  int64_t run_count = 0;
  int64_t channels = 0;
  StencilSteps steps;
  const float* source = nullptr;
  float* target = nullptr;
  float* taps = nullptr;
  /// For writing to the target. The bias may be null.
  const float* bias = nullptr;
  bool relu = false;
};

struct DepthwiseRoutines {
  int64_t lanes;
  /// Sets the target to the sums of source times taps.
  void (*to_target)(const StencilImage& image);
  /// Adds source times target to the taps.
  void (*to_taps)(const StencilImage& image);
};

MX_DISPATCH(DepthwiseRoutines, depthwise_routines)

}  // namespace mx::cpu
