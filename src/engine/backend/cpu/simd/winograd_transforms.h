#pragma once

// Between pixels and the points of a tile. Include it only inside a target region.
//
// The points are 0, +-kNear, +-kFar and infinity. Pairs of opposite sign share their arithmetic,
// and with kNear * kFar = 1 the rounding error is a few times less than with the usual 1 and 2.

#include "backend/cpu/simd/product_packing.h"

namespace mx::cpu::MX_ISA {

constexpr double kFar = 1.5;
constexpr double kNear = 1 / kFar;

constexpr double power(double x, int n) { return n == 0 ? 1 : x * power(x, n - 1); }

MX_INLINE Vec add_scaled(Vec sum, double factor, Vec x) {
  return multiply_add(broadcast(static_cast<float>(factor)), x, sum);
}

/// Row p holds the coefficients of the polynomial that is zero at every finite point but p.
struct Interpolation {
  static constexpr int kSide = kTileSide;
  static constexpr double kSquares = kNear * kNear + kFar * kFar;

  static MX_INLINE void spread(const Vec* x, Vec* points) {
    points[0] = add_scaled(x[0] + x[4], -kSquares, x[2]);
    points[5] = add_scaled(x[1] + x[5], -kSquares, x[3]);
    MX_UNROLLED for (int pair = 0; pair < 2; ++pair) {
      const double point = pair == 0 ? kNear : kFar;
      const Vec even = add_scaled(x[4], -1 / (point * point), x[2]);
      const Vec odd = add_scaled(x[3], -1 / (point * point), x[1]);
      points[2 * pair + 1] = add_scaled(even, point, odd);
      points[2 * pair + 2] = add_scaled(even, -point, odd);
    }
  }

  static MX_INLINE void collect(const Vec* points, Vec* x) {
    const Vec near_even = points[1] + points[2];
    const Vec near_odd = points[1] - points[2];
    const Vec far_even = points[3] + points[4];
    const Vec far_odd = points[3] - points[4];
    x[0] = points[0];
    x[1] = add_scaled(add_scaled(points[5], -kFar, near_odd), -kNear, far_odd);
    x[2] =
        add_scaled(add_scaled(points[0] * static_cast<float>(-kSquares), -kFar * kFar, near_even),
                   -kNear * kNear, far_even);
    x[3] = add_scaled(add_scaled(points[5] * static_cast<float>(-kSquares), kNear, near_odd), kFar,
                      far_odd);
    x[4] = points[0] + near_even + far_even;
    x[5] = points[5];
  }
};

/// Takes kCount values as a polynomial's coefficients, and evaluates it at the points. kDivides
/// also divides by what Interpolation's polynomial is worth there, which one operand of the three
/// must do: the filters, since they are fewest.
template <int kCount, bool kDivides>
struct Evaluation {
  static constexpr int kSide = kCount;

  static constexpr float factor(int pair, int degree) {
    const double point = pair == 0 ? kNear : kFar;
    const double worth = 2 * (power(point, 4) - 1);
    return static_cast<float>(power(point, degree) / (kDivides ? worth : 1));
  }

  static MX_INLINE void spread(const Vec* x, Vec* points) {
    points[0] = x[0];
    points[5] = x[kCount - 1];
    MX_UNROLLED for (int pair = 0; pair < 2; ++pair) {
      Vec parts[2] = {x[0] * factor(pair, 0), x[1] * factor(pair, 1)};
      MX_UNROLLED for (int i = 2; i < kCount; ++i) {
        parts[i % 2] = add_scaled(parts[i % 2], factor(pair, i), x[i]);
      }
      points[2 * pair + 1] = parts[0] + parts[1];
      points[2 * pair + 2] = parts[0] - parts[1];
    }
  }

  static MX_INLINE void collect(const Vec* points, Vec* x) {
    const Vec inner[2] = {points[1] + points[2], points[1] - points[2]};
    const Vec outer[2] = {points[3] + points[4], points[3] - points[4]};
    MX_UNROLLED for (int i = 0; i < kCount; ++i) {
      x[i] = add_scaled(inner[i % 2] * factor(0, i), factor(1, i), outer[i % 2]);
    }
    x[0] += points[0];
    x[kCount - 1] += points[5];
  }
};

/// Applies a transform down the columns of a square and then along its rows.
template <class Transform, class Read>
MX_INLINE void spread_square(const Read& read, float* to, int64_t point_stride) {
  constexpr int kSide = Transform::kSide;
  Vec halfway[kTileSide][kSide];
  Vec points[kTileSide];
  MX_UNROLLED for (int j = 0; j < kSide; ++j) {
    Vec column[kSide];
    MX_UNROLLED for (int i = 0; i < kSide; ++i) column[i] = read.at(i, j);
    Transform::spread(column, points);
    MX_UNROLLED for (int i = 0; i < kTileSide; ++i) halfway[i][j] = points[i];
  }
  MX_UNROLLED for (const Vec* row : halfway) {
    Transform::spread(row, points);
    MX_UNROLLED for (int j = 0; j < kTileSide; ++j, to += point_stride) store(to, points[j]);
  }
}

template <class Transform, class Write>
MX_INLINE void collect_square(const float* from, int64_t point_stride, const Write& write) {
  constexpr int kSide = Transform::kSide;
  Vec halfway[kSide][kTileSide];
  Vec line[kSide];
  MX_UNROLLED for (int i = 0; i < kTileSide; ++i) {
    Vec points[kTileSide];
    MX_UNROLLED for (int j = 0; j < kTileSide; ++j, from += point_stride) points[j] = load(from);
    Transform::collect(points, line);
    MX_UNROLLED for (int j = 0; j < kSide; ++j) halfway[j][i] = line[j];
  }
  for (int j = 0; j < kSide; ++j) {
    Transform::collect(halfway[j], line);
    MX_UNROLLED for (int i = 0; i < kSide; ++i) write.put(i, j, line[i]);
  }
}

/// One vector of channels in a patch.
struct PatchPixels {
  MX_INLINE PatchPixels(const PatchTransfer& t, const Patch& where, int64_t channel)
      : patch(where),
        images(t.images + channel),
        row_stride(t.row_stride),
        pixel_stride(t.pixel_stride),
        count(t.channels - channel),
        bias(t.bias ? load_up_to(t.bias + channel, count) : Vec{}),
        floor(broadcast(t.relu ? 0 : -kInfinity)) {}

  MX_INLINE bool is_inside(int i, int j) const {
    return (patch.columns >> j & 1U) != 0 && (patch.rows >> i & 1U) != 0;
  }
  MX_INLINE float* pixel(int i, int j) const {
    return images + (patch.offset + i * row_stride + j * pixel_stride);
  }
  MX_INLINE Vec at(int i, int j) const {
    return is_inside(i, j) ? load_up_to(pixel(i, j), count) : Vec{};
  }
  MX_INLINE void put(int i, int j, Vec value) const {
    if (!is_inside(i, j)) return;
    const bool adds = j < patch.shared_columns || i < patch.shared_rows;
    value += adds ? load_up_to(pixel(i, j), count) : bias;
    store_up_to(pixel(i, j), max(floor, value), count);
  }

  Patch patch;
  float* images;
  int64_t row_stride;
  int64_t pixel_stride;
  int64_t count;
  Vec bias;
  Vec floor;
};

template <class Transform, bool kCollects>
void transfer_patches(const PatchTransfer& transfer) {
  // A copy, which the stores cannot alias.
  const PatchTransfer t = transfer;
  for (int64_t i = 0; i < t.count; ++i) {
    float* points = t.points.data + i * kLanes;
    for (int64_t channel = 0; channel < t.channels; channel += kLanes) {
      const PatchPixels pixels(t, t.patches[i], channel);
      if constexpr (kCollects) {
        collect_square<Transform>(points, t.points.point_stride, pixels);
      } else {
        spread_square<Transform>(pixels, points, t.points.point_stride);
      }
      points += t.points.block_stride;
    }
  }
}

/// The taps of one vector of filters.
template <int kSide>
struct FilterTaps {
  MX_INLINE Vec at(int i, int j) const { return load(taps + int64_t{i * kSide + j} * kLanes); }
  MX_INLINE void put(int i, int j, Vec value) const {
    store(taps + int64_t{i * kSide + j} * kLanes, value);
  }
  float* taps;
};

template <int kSide, bool kCollects>
void transfer_filters(const FilterTransfer& t) {
  using Transform = Evaluation<kSide, true>;
  constexpr int64_t kTaps = int64_t{kSide} * kSide;
  // Where the filters of successive rows are adjacent, this many fill whole squares to transpose.
  const int64_t rows_at_once = t.row_stride == kTaps ? kLanes : 1;
  alignas(Vec) float taps[kLanes * kTaps * kLanes];
  for (int64_t column = 0; column < t.columns; column += kLanes) {
    const int64_t width = std::min<int64_t>(kLanes, t.columns - column);
    float* points = t.points.data + column / kLanes * t.points.block_stride;
    for (int64_t row = 0; row < t.rows; row += rows_at_once) {
      const int64_t count = std::min(rows_at_once, t.rows - row) * kTaps;
      float* weights = t.weights + row * t.row_stride + column * t.column_stride;
      if (!kCollects)
        transpose_matrix({weights, t.column_stride, taps, kLanes, width, count}, true);
      for (int64_t tap = 0; tap < count; tap += kTaps, points += kLanes) {
        const FilterTaps<kSide> filter{taps + tap * kLanes};
        if constexpr (kCollects) {
          collect_square<Transform>(points, t.points.point_stride, filter);
        } else {
          spread_square<Transform>(filter, points, t.points.point_stride);
        }
      }
      if (kCollects)
        transpose_matrix({taps, kLanes, weights, t.column_stride, count, width}, false);
    }
  }
}

}  // namespace mx::cpu::MX_ISA
