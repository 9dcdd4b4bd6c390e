#pragma once

#include <array>
#include <cstdint>

#include "backend/cpu/simd/dispatch.h"
#include "backend/cpu/special_functions.h"
#include "base/random.h"
#include "runtime/scalar_functions.h"

// The inner loops of every family but the products. Each runs on its caller's thread.

namespace mx::cpu {

/// The floats in the widest vector, and in a cache line.
constexpr int64_t kMaxLanes = 16;

/// One function of the scalar table over `count` elements. Bits 0 to 2 of `repeated` mark the
/// arguments that are kMaxLanes copies of one value. `y` may be any other argument.
using MapLoop = void (*)(float* y, const float* a, const float* b, const float* c, int64_t count,
                         unsigned repeated);

/// Writes `rows` runs of `width` floats end to end, and may overrun them by a vector.
using ExpandLoop = void (*)(float* to, const float* from, int64_t rows, int64_t width,
                            int64_t row_stride);

/// The first six are those of Reduce::Kind.
enum class Reduction : uint8_t {
  kSum,
  kProduct,
  kMax,
  kMin,
  kArgMax,
  kArgMin,
  kMoments,
  kCenteredSums
};

/// Up to Totals::kWidth series to reduce, over the positions from `begin` to `end`.
struct Panel {
  const float* x;
  /// For kCenteredSums: laid out like x, and one for each series.
  const float* weights;
  const float* centers;
  int64_t width;
  /// Between rows, which are the series or the positions.
  int64_t stride;
  int64_t begin;
  int64_t end;
};

/// What a reduction knows of each series so far. Doubles keep long sums accurate.
struct Totals {
  static constexpr int64_t kWidth = 256;
  std::array<double, kWidth> first;
  std::array<double, kWidth> second;
  /// For kMoments: the value that the sums are taken around.
  std::array<double, kWidth> origin;
};

struct Reducer {
  void (*rows)(const Panel& panel, Totals& totals);
  void (*columns)(const Panel& panel, Totals& totals);
  void (*merge)(Totals& totals, const Totals& later, int64_t width);
  void (*finish)(const Totals& totals, int64_t width, int64_t length, float* first, float* second);
};

/// Neighbouring outputs of one image whose windows the border cuts alike. Offsets count floats.
struct PoolRun {
  int64_t input;
  int64_t output;
  int64_t pixels;
  /// Where the window's elements lie, from its first.
  const int64_t* taps;
  int64_t tap_count;
  float scale;
};

struct PoolImage {
  const PoolRun* runs;
  int64_t run_count;
  int64_t channels;
  /// Between the windows of a run.
  int64_t step;
  const float* x;
  const float* y;
  const float* gradient;
  float* result;
};
using PoolLoop = void (*)(const PoolImage& image);

/// Writes `count` samples, starting with those of Philox's block `block`.
using RandomLoop = void (*)(float* to, int64_t count, const RandomKey& key, uint32_t stream,
                            uint32_t block);

/// to[c * to_stride + r] = from[r * from_stride + c]. Neither extent may be under `lanes`.
using TransposeLoop = void (*)(float* to, int64_t to_stride, const float* from, int64_t from_stride,
                               int64_t rows, int64_t columns);

struct Routines {
  int64_t lanes;

  MapLoop (*map)(Fn fn);
  /// A row is consecutive floats, or one float repeated.
  ExpandLoop copy_rows;
  ExpandLoop fill_rows;

  Reducer (*reducer)(Reduction reduction);

  void (*softmax_rows)(float* y, const float* x, int64_t rows, int64_t length, bool take_log);
  void (*softmax_columns)(float* y, const float* x, int64_t columns, int64_t length, int64_t stride,
                          bool take_log);

  PoolLoop (*pool)(bool is_max);
  /// If windows overlap, it adds to the result. Otherwise it overwrites what they cover.
  PoolLoop (*pool_gradient)(bool is_max, bool overlaps);

  RandomLoop uniform;
  RandomLoop normal;
  TransposeLoop transpose;
};

MX_DISPATCH(Routines, routines)

}  // namespace mx::cpu
