#pragma once

// Fills the table of attention_routines.h. Include it only inside a target region.

#include "backend/cpu/simd/random_loops.h"

namespace mx::cpu::MX_ISA {

/// Keys go four at a time, as the draws of dropout do.
constexpr int kKeyGroup = 4;

/// For one vector of queries: gives a score of -Inf to the keys that some of them may not see, and
/// to the padding of the last group. Returns how many rows any of them sees, in whole groups.
MX_INLINE int64_t hide_keys(const ScoreTile& tile, int64_t query) {
  float* scores = tile.scores + query;
  const int64_t last_seen_by_all = query + tile.diagonal;
  const int64_t seen = std::clamp<int64_t>(last_seen_by_all + kLanes, 0, tile.keys);
  for (int64_t key = std::max<int64_t>(last_seen_by_all + 1, 0); key < seen; ++key) {
    float* row = scores + key * kTileQueries;
    store(row, first_lanes(key - last_seen_by_all) ? broadcast(-kInfinity) : load(row));
  }
  int64_t key = seen;
  for (; key % kKeyGroup != 0; ++key) store(scores + key * kTileQueries, broadcast(-kInfinity));
  return key;
}

MX_INLINE void clear_rows(float* column, int64_t begin, int64_t end) {
  for (int64_t key = begin; key < end; ++key) store(column + key * kTileQueries, Vec{});
}

/// exp(x) for x up to 0, where it cannot overflow. Scaling x by log2(e) first would lose digits if
/// x were large, but then the weight is too small to matter.
MX_INLINE Vec weight_of(Vec x) {
  const Vec exponent = max(broadcast(-127.0f), x * 1.44269504f);
  const Vec shifted = exponent + (kRounder + 127);
  const Vec r = exponent - (shifted - (kRounder + 127));
  // A minimax fit of 2^r between -1/2 and 1/2.
  Vec series = multiply_add(r, broadcast(1.32647272e-3f), broadcast(9.67151265e-3f));
  series = multiply_add(series, r, broadcast(5.55073374e-2f));
  series = multiply_add(series, r, broadcast(0.240222421f));
  series = multiply_add(series, r, broadcast(0.693146978f));
  // The least exponent has the bits of 0.
  return multiply_add(series, r, broadcast(1.0f)) * from_bits(bits_of(shifted) << 23);
}

/// 0 for a weight that is dropped, and the boost for one that is kept.
MX_INLINE void draw_factors(Vec (&factors)[kKeyGroup], const TileDropout& dropout, int64_t key,
                            int64_t query) {
  const auto group = static_cast<uint32_t>(key / kKeyGroup);
  draw_uniforms(factors, dropout.key, dropout.stream,
                dropout.block + group * dropout.group_stride + static_cast<uint32_t>(query));
  MX_UNROLLED for (Vec& factor : factors) {
    factor = factor < dropout.rate ? Vec{} : broadcast(dropout.boost);
  }
}

MX_INLINE Vec greatest_score(const float* scores, int64_t keys, Vec earlier) {
  Vec peaks[kKeyGroup] = {earlier, earlier, earlier, earlier};
  for (int64_t key = 0; key < keys; key += kKeyGroup) {
    MX_UNROLLED for (int i = 0; i < kKeyGroup; ++i) {
      peaks[i] = max(load(scores + (key + i) * kTileQueries), peaks[i]);
    }
  }
  return max(max(peaks[0], peaks[1]), max(peaks[2], peaks[3]));
}

template <bool kDrops>
void weigh_tile(const ScoreTile& given, RunningSoftmax& softmax) {
  // A copy, which the stores cannot alias.
  const ScoreTile tile = given;
  for (int64_t query = 0; query < tile.queries; query += kLanes) {
    float* scores = tile.scores + query;
    const int64_t keys = hide_keys(tile, query);
    const Vec earlier = load(softmax.peak + query);
    const Vec peak = greatest_score(scores, keys, earlier);
    const Vec correction = weight_of(earlier - peak);
    Vec sum = {};
    for (int64_t key = 0; key < keys; key += kKeyGroup) {
      Vec factors[kKeyGroup] = {};
      if constexpr (kDrops) draw_factors(factors, tile.dropout, key, query);
      Vec weights[kKeyGroup];
      MX_UNROLLED for (int i = 0; i < kKeyGroup; ++i) {
        float* row = scores + (key + i) * kTileQueries;
        weights[i] = weight_of(load(row) - peak);
        store(row, kDrops ? weights[i] * factors[i] : weights[i]);
      }
      sum += (weights[0] + weights[1]) + (weights[2] + weights[3]);
    }
    clear_rows(scores, keys, tile.keys);
    store(softmax.peak + query, peak);
    store(softmax.sum + query, multiply_add(load(softmax.sum + query), correction, sum));
    store(softmax.correction + query, correction);
  }
}

template <bool kDrops>
void weigh_tile_back(const ScoreTile& given, const FinishedSoftmax& softmax, float* gradients) {
  const ScoreTile tile = given;
  for (int64_t query = 0; query < tile.queries; query += kLanes) {
    const int64_t keys = hide_keys(tile, query);
    clear_rows(gradients + query, tile.keys, keys);
    const Vec peak = load(softmax.peak + query);
    const Vec inverse_sum = load(softmax.inverse_sum + query);
    const Vec mean = load(softmax.mean_gradient + query);
    for (int64_t key = 0; key < keys; key += kKeyGroup) {
      Vec factors[kKeyGroup] = {};
      if constexpr (kDrops) draw_factors(factors, tile.dropout, key, query);
      MX_UNROLLED for (int i = 0; i < kKeyGroup; ++i) {
        const int64_t at = (key + i) * kTileQueries + query;
        const Vec weight = weight_of(load(tile.scores + at) - peak) * inverse_sum;
        const Vec gradient = load(gradients + at);
        store(tile.scores + at, kDrops ? weight * factors[i] : weight);
        store(gradients + at, weight * ((kDrops ? gradient * factors[i] : gradient) - mean));
      }
    }
    clear_rows(tile.scores + query, keys, tile.keys);
    clear_rows(gradients + query, keys, tile.keys);
  }
}

inline void weigh(const ScoreTile& tile, RunningSoftmax& softmax) {
  (tile.dropout.rate > 0 ? weigh_tile<true> : weigh_tile<false>)(tile, softmax);
}

inline void weigh_back(const ScoreTile& tile, const FinishedSoftmax& softmax, float* gradients) {
  (tile.dropout.rate > 0 ? weigh_tile_back<true> : weigh_tile_back<false>)(tile, softmax,
                                                                           gradients);
}

inline void scale_rows(const RowScaling& given) {
  const RowScaling s = given;
  for (int64_t row = 0; row < s.rows; ++row) {
    const float* from = s.from + row * s.from_stride;
    float* to = s.to + row * s.to_stride;
    const float factor = s.factors[row];
    if (factor == 0) {
      std::memset(to, 0, s.columns * sizeof(float));
      continue;
    }
    int64_t i = 0;
    for (; i + kLanes <= s.columns; i += kLanes) store(to + i, load(from + i) * factor);
    const int64_t rest = s.columns - i;
    if (rest > 0) store_partial(to + i, load_partial(from + i, rest) * factor, rest);
  }
}

inline float dot_product(const float* a, const float* b, int64_t count) {
  Vec sum = {};
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) sum = multiply_add(load(a + i), load(b + i), sum);
  if (i < count) sum += load_partial(a + i, count - i) * load_partial(b + i, count - i);
  return fold_lanes<add>(sum)[0];
}

// NOLINTNEXTLINE(misc-definitions-in-headers): one source file includes this for each namespace.
const AttentionRoutines& attention_routines() {
  static constexpr AttentionRoutines kRoutines{weigh, weigh_back, scale_rows, dot_product};
  return kRoutines;
}

}  // namespace mx::cpu::MX_ISA
