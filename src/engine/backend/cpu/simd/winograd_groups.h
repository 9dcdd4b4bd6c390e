#pragma once

// The microkernel for GroupProduct. Include it only inside a target region.

#include "backend/cpu/simd/winograd_transforms.h"

namespace mx::cpu::MX_ISA {

constexpr int kGroupTiles = 4;

namespace groups {

/// The points of a row whose sums fit in the registers at once.
constexpr int kSpan = kRegisters == 32 ? kTileSide : kTileSide / 2;
constexpr int64_t kPointFloats = int64_t{kGroupTiles} * kLanes;
constexpr int64_t kBlockFloats = kTilePoints * kPointFloats;
constexpr int64_t kFilterFloats = int64_t{9} * kLanes;
/// The filters that every row of points reads again, and so should stay in the first cache.
constexpr int64_t kDepth = 32;

constexpr double kPoints[kTileSide] = {0, kNear, -kNear, kFar, -kFar, 0};

/// What Evaluation divides a filter's point by. Here the sums are divided, which are fewer.
constexpr float scale_of(int point) {
  if (point == 0 || point == kTileSide - 1) return 1;
  return Evaluation<3, true>::factor((point - 1) / 2, 0);
}
constexpr float kScales[kTileSide] = {scale_of(0), scale_of(1), scale_of(2),
                                      scale_of(3), scale_of(4), scale_of(5)};

/// One row of points of one group, over some of the depth.
struct Row {
  int index;
  const float* inputs;
  const float* filters;
  int64_t depth;
  float* outputs;
  bool accumulate;
  /// Where to fetch from, and how far to move at each step.
  const float* ahead;
  int64_t pace;
};

/// kSpan points from kFirst on. The first and the last row of points are just a row of the filter.
template <bool kIsOuter, int kFirst>
__attribute__((noinline)) void multiply_span(const Row& row) {
  constexpr int kEnd = kFirst + kSpan;
  Vec sums[kSpan][kGroupTiles] = {};
  const Vec at = broadcast(static_cast<float>(kPoints[row.index]));
  const float* taps = row.filters + (kIsOuter && row.index > 0 ? 6 * kLanes : 0);
  const float* ahead = row.ahead;
  const int64_t pace = row.pace;
  for (int64_t done = 0; done < row.depth; done += kLanes) {
    const float* a = row.inputs + done / kLanes * kBlockFloats;
    const float* const end = a + std::min<int64_t>(kLanes, row.depth - done);
    for (; a != end; ++a, taps += kFilterFloats, ahead += pace) {
      const auto add = [&](int point, Vec weight) __attribute__((always_inline)) {
        MX_UNROLLED for (int64_t tile = 0; tile < kGroupTiles; ++tile) {
          Vec& sum = sums[point - kFirst][tile];
          sum = multiply_add(broadcast(a[point * kPointFloats + tile * kLanes]), weight, sum);
        }
      };
      Vec x[3];
      MX_UNROLLED for (int64_t j = 0; j < 3; ++j) {
        x[j] = load(taps + (kIsOuter ? j : j + 6) * kLanes);
        if (kIsOuter) continue;
        x[j] = multiply_add(x[j], at, load(taps + (j + 3) * kLanes));
        x[j] = multiply_add(x[j], at, load(taps + j * kLanes));
      }
      if constexpr (kFirst == 0) add(0, x[0]);
      if constexpr (kEnd == kTileSide) add(kTileSide - 1, x[2]);
      MX_UNROLLED for (int point = std::max(kFirst, 1); point + 1 < kEnd; point += 2) {
        const Vec even = add_scaled(x[0], kPoints[point] * kPoints[point], x[2]);
        add(point, add_scaled(even, kPoints[point], x[1]));
        add(point + 1, add_scaled(even, -kPoints[point], x[1]));
      }
      if (kFirst > 0) continue;
      __builtin_prefetch(ahead, 0, 2);
      if (kLanes == kLineFloats) __builtin_prefetch(ahead + kLineFloats, 0, 2);
    }
  }
  float* const outputs = row.outputs;
  const bool accumulate = row.accumulate;
  const float row_scale = kScales[row.index];
  MX_UNROLLED for (int64_t point = kFirst; point < kEnd; ++point) {
    const Vec scale = broadcast(row_scale * kScales[point]);
    MX_UNROLLED for (int64_t tile = 0; tile < kGroupTiles; ++tile) {
      float* to = outputs + point * kPointFloats + tile * kLanes;
      store(to, multiply_add(scale, sums[point - kFirst][tile], accumulate ? load(to) : Vec{}));
    }
  }
}

template <bool kIsOuter>
MX_INLINE void multiply_row(const Row& row) {
  multiply_span<kIsOuter, 0>(row);
  if constexpr (kSpan < kTileSide) multiply_span<kIsOuter, kSpan>(row);
}

}  // namespace groups

inline void multiply_groups(const GroupProduct& p) {
  using namespace groups;
  const int64_t blocks = (p.depth + kLanes - 1) / kLanes;
  Row row{};
  row.pace = (kFilterFloats + kTileSide * p.groups - 1) / (kTileSide * p.groups);
  for (int64_t done = 0; done < p.depth; done += kDepth) {
    row.filters = p.filters + done * kFilterFloats;
    row.depth = std::min(kDepth, p.depth - done);
    row.accumulate = done > 0;
    row.ahead = row.filters + row.depth * kFilterFloats;
    for (int64_t group = 0; group < p.groups; ++group) {
      for (row.index = 0; row.index < kTileSide; ++row.index) {
        const int64_t first = int64_t{row.index} * kTileSide * kPointFloats;
        row.inputs = p.inputs + (group * blocks + done / kLanes) * kBlockFloats + first;
        row.outputs = p.outputs + group * kBlockFloats + first;
        row.index % (kTileSide - 1) == 0 ? multiply_row<true>(row) : multiply_row<false>(row);
        row.ahead += row.depth * row.pace;
      }
    }
  }
}

}  // namespace mx::cpu::MX_ISA
