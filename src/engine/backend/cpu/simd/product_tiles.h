#pragma once

// The microkernel. Include it only inside a target region.

#include "backend/cpu/simd/partial_vectors.h"
#include "backend/cpu/simd/vector_math.h"

namespace mx::cpu::MX_ISA {

constexpr int kPanelVectors = kRegisters / 8;

/// Each row takes a general register for its address, and x86 has about eight to spare.
constexpr int tile_rows(int vectors) { return vectors == kPanelVectors ? 6 : 8; }

#if MX_VECTOR_BITS == 512
// Many processors run 512-bit arithmetic at half the rate of 256-bit, so a tile whose last vector
// would be at most half full ends in a short one.
using Short = float __attribute__((vector_size(32)));

MX_INLINE Short multiply_add(Short a, Short b, Short c) { return _mm256_fmadd_ps(a, b, c); }
MX_INLINE Vec widen(Short a) { return _mm512_maskz_broadcast_f32x8(kAllLanes, a); }
#else
using Short = Vec;
#endif
constexpr int kShortLanes = sizeof(Short) / sizeof(float);

MX_INLINE Vec widen(Vec a) { return a; }

template <class Narrow>
MX_INLINE Narrow narrow(Vec a) {
  Narrow low;
  std::memcpy(&low, &a, sizeof low);
  return low;
}

MX_INLINE Vec load_bias(const Destination& c, int64_t column, int64_t count) {
  return c.bias ? load_up_to(c.bias + column, count) : Vec{};
}

MX_INLINE void deliver(const Destination& c, float* to, Vec sum, int64_t count) {
  if (c.accumulate) sum += load_up_to(to, count);
  store_up_to(to, c.relu ? relu(sum) : sum, count);
}

/// Sums of kRows rows, each of kWhole vectors and then one of type Last, which may be part full.
template <int kRows, int kWhole, class Last>
struct Tile {
  static constexpr int64_t kLastColumn = int64_t{kWhole} * kLanes;

  Vec whole[kRows][std::max(kWhole, 1)];
  Last last[kRows];

  MX_INLINE void start(const Destination& c, int64_t n) {
    MX_UNROLLED for (int64_t v = 0; v < kWhole; ++v) {
      const Vec bias = load_bias(c, v * kLanes, kLanes);
      MX_UNROLLED for (int r = 0; r < kRows; ++r) whole[r][v] = bias;
    }
    const Last bias = narrow<Last>(load_bias(c, kLastColumn, n - kLastColumn));
    MX_UNROLLED for (int r = 0; r < kRows; ++r) last[r] = bias;
  }

  MX_INLINE void add_products(const float* const* a, int64_t column, const float* b) {
    MX_UNROLLED for (int r = 0; r < kRows; ++r) {
      const Vec factor = broadcast(a[r][column]);
      MX_UNROLLED for (int64_t v = 0; v < kWhole; ++v) {
        whole[r][v] = multiply_add(factor, load(b + v * kLanes), whole[r][v]);
      }
      last[r] = multiply_add(narrow<Last>(factor), narrow<Last>(load(b + kLastColumn)), last[r]);
    }
  }

  MX_INLINE void finish(const Destination& c, int64_t row, int64_t n) const {
    MX_UNROLLED for (int r = 0; r < kRows; ++r) {
      float* to = c.data + c.rows[row + r];
      MX_UNROLLED for (int64_t v = 0; v < kWhole; ++v) {
        deliver(c, to + v * kLanes, whole[r][v], kLanes);
      }
      deliver(c, to + kLastColumn, widen(last[r]), n - kLastColumn);
    }
  }
};

/// Floats fetched ahead for each step of a tile.
constexpr int64_t kLookaheadStep = 8;

/// Where the next tile is to fetch from. With nothing left, memory that is in the cache already.
MX_INLINE const float* take_lookahead(const PanelProduct& p) {
  if (!p.lookahead) return p.b;
  for (Lookahead::Range& range : p.lookahead->ranges) {
    if (range.begin == range.end) continue;
    const float* begin = range.begin;
    range.begin += std::min<int64_t>(p.k * kLookaheadStep, range.end - begin);
    return begin;
  }
  return p.b;
}

/// Walks through the cache lines of a Block. Going a little past its end does no harm.
class BlockFetcher {
 public:
  MX_INLINE explicit BlockFetcher(const Block& block) : block_(block) {}

  MX_INLINE int64_t lines_for_each(int64_t tiles) const {
    const int64_t lines = block_.rows * ((block_.columns + kLineFloats - 1) / kLineFloats);
    return lines == 0 || tiles == 0 ? 0 : (lines + tiles - 1) / tiles;
  }

  MX_INLINE void fetch_line() {
    __builtin_prefetch(block_.data + column_, 0, 2);
    column_ += kLineFloats;
    if (column_ < block_.columns) return;
    column_ = 0;
    block_.data += block_.stride;
  }

 private:
  Block block_;
  int64_t column_ = 0;
};

/// A product this deep has time to fetch the memory that its sums go to.
constexpr int64_t kDeep = 64;

template <int kRows, int kVectors>
MX_INLINE void prefetch_tile(const Destination& c, int64_t row) {
  MX_UNROLLED for (int r = 0; r < kRows; ++r) {
    const float* to = c.data + c.rows[row + r];
    MX_UNROLLED for (int j = 0; j < kVectors * kLanes; j += kLineFloats)
        __builtin_prefetch(to + j, 1, 2);
  }
}

/// Computes the rows from `row` on, with ever lower tiles for those left over. A plain product
/// needs no table of columns: fewer instructions count where another thread shares the core.
template <int kRows, int kWhole, class Last, bool kIsPlain = false>
__attribute__((noinline)) void multiply_tiles(const PanelProduct& p, int64_t row) {
  // A copy, which the stores cannot alias.
  const Destination c = p.c;
  BlockFetcher upcoming(p.upcoming);
  const int64_t lines_per_tile = kIsPlain && row == 0 ? upcoming.lines_for_each(p.m / kRows) : 0;
  for (; row + kRows <= p.m; row += kRows) {
    const float* a[kRows];
    MX_UNROLLED for (int r = 0; r < kRows; ++r) a[r] =
        p.a.data + p.a.rows[row + r] + (kIsPlain ? p.a.columns[0] : 0);
    if (p.k >= kDeep) prefetch_tile<kRows, kWhole + 1>(c, row);
    Tile<kRows, kWhole, Last> tile;
    tile.start(c, p.n);
    const float* b = p.b;
    constexpr int64_t kPitch = int64_t{kWhole + 1} * kLanes;
    if constexpr (kIsPlain) {
      int64_t i = 0;
      for (const int64_t end = std::min(2 * lines_per_tile, p.k - 1); i < end; i += 2) {
        upcoming.fetch_line();
        tile.add_products(a, i, b + i * kPitch);
        tile.add_products(a, i + 1, b + (i + 1) * kPitch);
      }
      for (; i + 1 < p.k; i += 2) {
        tile.add_products(a, i, b + i * kPitch);
        tile.add_products(a, i + 1, b + (i + 1) * kPitch);
      }
      if (i < p.k) tile.add_products(a, i, b + i * kPitch);
    } else {
      const float* ahead = take_lookahead(p);
      const int64_t* column = p.a.columns;
      const int64_t* const end = column + p.k;
      do {
        tile.add_products(a, *column, b);
        __builtin_prefetch(ahead, 0, 2);
        ahead += kLookaheadStep;
        b += kPitch;
      } while (++column != end);
    }
    tile.finish(c, row, p.n);
  }
  if constexpr (kRows > 1) {
    constexpr int kLower = kRows > 4 ? 4 : kRows / 2;
    if (row < p.m) multiply_tiles<kLower, kWhole, Last, kIsPlain && kLower == 4>(p, row);
  }
}

template <int kWhole = kPanelVectors - 1>
void multiply_panel(const PanelProduct& p) {
  const int64_t rest = p.n - int64_t{kWhole} * kLanes;
  if constexpr (kWhole > 0) {
    if (rest <= 0) return multiply_panel<kWhole - 1>(p);
  }
  if constexpr (kShortLanes < kLanes) {
    if (rest <= kShortLanes) return multiply_tiles<tile_rows(kWhole + 1), kWhole, Short>(p, 0);
  }
  if constexpr (kWhole == kPanelVectors - 1) {
    if (p.has_adjacent_columns && !p.lookahead)
      return multiply_tiles<tile_rows(kWhole + 1), kWhole, Vec, true>(p, 0);
  }
  multiply_tiles<tile_rows(kWhole + 1), kWhole, Vec>(p, 0);
}

}  // namespace mx::cpu::MX_ISA
