#pragma once

// Reductions add up short blocks in floats, and carry the blocks' results in doubles.

#include "backend/cpu/simd/lanes.h"

namespace mx::cpu::MX_ISA {

template <class T>
struct Pair {
  T first;
  T second;
};

/// A vector of elements, with all that any reduction asks about them.
struct Elements {
  Vec x;
  Vec weight;
  Vec center;
  /// Within the block.
  Vec position;
};

// A rule has a neutral state, lifts elements into states, and merges states.
template <Reduction kKind>
struct Rule {
  static constexpr bool kIsMoments = kKind == Reduction::kMoments;
  static constexpr bool kIsWeighted = kKind == Reduction::kCenteredSums;
  static constexpr bool kIsProduct = kKind == Reduction::kProduct;
  static constexpr bool kIsExtreme = kKind == Reduction::kMax || kKind == Reduction::kMin;
  static constexpr bool kIsSearch = kKind == Reduction::kArgMax || kKind == Reduction::kArgMin;
  static constexpr bool kHasSecond = kIsMoments || kIsWeighted || kIsSearch;
  /// A minimum is the maximum of the negatives.
  static constexpr bool kNegates = kKind == Reduction::kMin || kKind == Reduction::kArgMin;

  static constexpr float kFirst = kIsExtreme || kIsSearch ? -kInfinity : (kIsProduct ? 1.0f : 0.0f);
  static constexpr float kSecond = kIsSearch ? kInfinity : 0.0f;

  static MX_INLINE Pair<Vec> lift(const Elements& e) {
    const Vec offset = e.x - e.center;
    if constexpr (kIsMoments) return {offset, offset * offset};
    if constexpr (kIsWeighted) return {e.weight, e.weight * offset};
    return {kNegates ? -e.x : e.x, e.position};
  }

  template <class T>
  static MX_INLINE Pair<T> merge(Pair<T> a, Pair<T> b) {
    if constexpr (kIsSearch) {
      const T tied = b.first == a.first ? (b.second < a.second ? b.second : a.second) : a.second;
      return {b.first > a.first ? b.first : a.first, b.first > a.first ? b.second : tied};
    } else if constexpr (kIsExtreme) {
      return {a.first != a.first ? a.first : (a.first > b.first ? a.first : b.first), a.second};
    } else if constexpr (kIsProduct) {
      return {a.first * b.first, a.second};
    } else {
      return {a.first + b.first, a.second + b.second};
    }
  }
};

/// Vectors of elements, `stride` floats and `advance` positions apart.
struct Strip {
  const float* x;
  const float* weights;
  int64_t stride;
  int64_t count;
  Vec position;
  float advance;
};

template <class R, class Lanes>
MX_INLINE Pair<Vec> lift_at(const Strip& strip, int64_t i, Vec center, Lanes lanes) {
  const Vec weight = R::kIsWeighted ? lanes.get(strip.weights + i * strip.stride) : Vec{};
  const Vec position = strip.position + static_cast<float>(i) * strip.advance;
  return R::lift({lanes.get(strip.x + i * strip.stride), weight, center, position});
}

template <class R, class Lanes>
MX_INLINE Pair<Vec> reduce_strip(const Strip& strip, Vec center, Lanes lanes) {
  Pair<Vec> state = {broadcast(R::kFirst), broadcast(R::kSecond)};
  int64_t i = 0;
  // A tree of four keeps the chain of dependent additions short. It is not for a search, which
  // passes over NaN only by merging into a state that holds none.
  for (; !R::kIsSearch && i + 4 <= strip.count; i += 4) {
    const Pair<Vec> low =
        R::merge(lift_at<R>(strip, i, center, lanes), lift_at<R>(strip, i + 1, center, lanes));
    const Pair<Vec> high =
        R::merge(lift_at<R>(strip, i + 2, center, lanes), lift_at<R>(strip, i + 3, center, lanes));
    state = R::merge(state, R::merge(low, high));
  }
  for (; i < strip.count; ++i) state = R::merge(state, lift_at<R>(strip, i, center, lanes));
  return state;
}

template <class R, int kDistance = kLanes / 2>
MX_INLINE Pair<Vec> merge_lanes(Pair<Vec> state) {
  constexpr auto kAll = std::make_integer_sequence<int, kLanes>();
  state = R::merge(
      state, {swap_lanes<kDistance>(state.first, kAll), swap_lanes<kDistance>(state.second, kAll)});
  if constexpr (kDistance > 1) state = merge_lanes<R, kDistance / 2>(state);
  return state;
}

/// Reduces `count` consecutive elements, into every lane.
template <class R>
MX_INLINE Pair<Vec> reduce_run(const float* x, const float* weights, int64_t count, Vec center) {
  const Strip strip = {x, weights, kLanes, count / kLanes, to_float(lane_numbers()), kLanes};
  Pair<Vec> state = reduce_strip<R>(strip, center, AllLanes{});
  if (const int64_t rest = count % kLanes; rest > 0) {
    const Pair<Vec> all = R::merge(state, lift_at<R>(strip, strip.count, center, FirstLanes{rest}));
    state = {first_lanes(rest) ? all.first : state.first,
             first_lanes(rest) ? all.second : state.second};
  }
  return merge_lanes<R>(state);
}

/// Adds to a series the state of the `count` elements from position `begin`.
template <class R>
MX_INLINE void commit(Totals& totals, int64_t series, Pair<double> block, double center,
                      double begin, double count) {
  if constexpr (R::kIsSearch) block.second += begin;
  if constexpr (R::kIsMoments) {
    const double shift = center - totals.origin[series];
    block = {block.first + count * shift, block.second + shift * (2 * block.first + count * shift)};
  }
  const Pair<double> merged =
      R::merge({totals.first[series], R::kHasSecond ? totals.second[series] : 0}, block);
  totals.first[series] = merged.first;
  if constexpr (R::kHasSecond) totals.second[series] = merged.second;
}

template <class R>
MX_INLINE void restart(Totals& totals, int64_t series, double origin) {
  totals.first[series] = R::kFirst;
  if constexpr (R::kHasSecond) totals.second[series] = R::kSecond;
  if constexpr (R::kIsMoments) totals.origin[series] = origin;
}

/// The floats in a block. Moments reads each twice, so it must stay in the first-level cache.
constexpr int64_t kBlockFloats = 4096;
constexpr int64_t kMaxBlockRows = 256;

template <class R>
void reduce_rows(const Panel& panel, Totals& totals) {
  constexpr int64_t kBlock = kMaxBlockRows * kLanes;
  for (int64_t row = 0; row < panel.width; ++row) {
    restart<R>(totals, row, panel.x[row * panel.stride]);
    for (int64_t begin = panel.begin; begin < panel.end; begin += kBlock) {
      const int64_t count = std::min(kBlock, panel.end - begin);
      const float* x = panel.x + row * panel.stride + begin;
      const float* weights = panel.weights + row * panel.stride + begin;
      Vec center = R::kIsWeighted ? broadcast(panel.centers[row]) : Vec{};
      if constexpr (R::kIsMoments) {
        center = reduce_run<Rule<Reduction::kSum>>(x, x, count, center).first /
                 static_cast<float>(count);
      }
      const Pair<Vec> block = reduce_run<R>(x, weights, count, center);
      commit<R>(totals, row, {block.first[0], block.second[0]}, center[0],
                static_cast<double>(begin), static_cast<double>(count));
    }
  }
}

template <class R, class Lanes>
MX_INLINE void reduce_block(const Panel& panel, Totals& totals, int64_t begin, int64_t count,
                            int64_t column, Lanes lanes) {
  const int64_t offset = begin * panel.stride + column;
  const Strip strip = {panel.x + offset, panel.weights + offset, panel.stride, count, Vec{}, 1};
  Vec center = R::kIsWeighted ? lanes.get(panel.centers + column) : Vec{};
  if constexpr (R::kIsMoments) {
    center =
        reduce_strip<Rule<Reduction::kSum>>(strip, center, lanes).first / static_cast<float>(count);
  }
  const Pair<Vec> block = reduce_strip<R>(strip, center, lanes);
  for (int i = 0; i < kLanes; ++i) {
    commit<R>(totals, column + i, {block.first[i], block.second[i]}, center[i],
              static_cast<double>(begin), static_cast<double>(count));
  }
}

template <class R>
void reduce_columns(const Panel& panel, Totals& totals) {
  for (int64_t column = 0; column < panel.width; column += kLanes) {
    const Vec origin =
        load_partial(panel.x + column, std::min<int64_t>(kLanes, panel.width - column));
    for (int i = 0; i < kLanes; ++i) restart<R>(totals, column + i, origin[i]);
  }
  const int64_t rows = std::min(kMaxBlockRows, kBlockFloats / panel.width / 4 * 4);
  for (int64_t begin = panel.begin; begin < panel.end; begin += rows) {
    const int64_t count = std::min(rows, panel.end - begin);
    int64_t column = 0;
    for (; column + kLanes <= panel.width; column += kLanes) {
      reduce_block<R>(panel, totals, begin, count, column, AllLanes{});
    }
    if (column < panel.width) {
      reduce_block<R>(panel, totals, begin, count, column, FirstLanes{panel.width - column});
    }
  }
}

template <class R>
void merge_totals(Totals& totals, const Totals& later, int64_t width) {
  for (int64_t i = 0; i < width; ++i) {
    const Pair<double> block = {later.first[i], R::kHasSecond ? later.second[i] : 0};
    commit<R>(totals, i, block, R::kIsMoments ? totals.origin[i] : 0, 0, 0);
  }
}

template <class R>
void finish_totals(const Totals& totals, int64_t width, int64_t length, float* first,
                   float* second) {
  for (int64_t i = 0; i < width; ++i) {
    if constexpr (R::kIsMoments) {
      const double mean = totals.first[i] / static_cast<double>(length);
      const double variance = totals.second[i] / static_cast<double>(length) - mean * mean;
      first[i] = static_cast<float>(totals.origin[i] + mean);
      second[i] = variance < 0 ? 0.0f : static_cast<float>(variance);
    } else if constexpr (R::kIsSearch) {
      first[i] = totals.second[i] < R::kSecond ? static_cast<float>(totals.second[i]) : 0.0f;
    } else {
      first[i] = static_cast<float>(R::kNegates ? -totals.first[i] : totals.first[i]);
      if constexpr (R::kHasSecond) second[i] = static_cast<float>(totals.second[i]);
    }
  }
}

template <Reduction kKind, class R = Rule<kKind>>
constexpr Reducer kReducer = {reduce_rows<R>, reduce_columns<R>, merge_totals<R>, finish_totals<R>};

inline Reducer reducer(Reduction reduction) {
  static constexpr Reducer kReducers[] = {
      kReducer<Reduction::kSum>,     kReducer<Reduction::kProduct>,
      kReducer<Reduction::kMax>,     kReducer<Reduction::kMin>,
      kReducer<Reduction::kArgMax>,  kReducer<Reduction::kArgMin>,
      kReducer<Reduction::kMoments>, kReducer<Reduction::kCenteredSums>};
  return kReducers[static_cast<size_t>(reduction)];
}

}  // namespace mx::cpu::MX_ISA
