#pragma once

// Fills the table of quantized_routines.h. Include it only inside a target region.

#include "backend/cpu/simd/partial_vectors.h"
#include "backend/cpu/simd/quantized_dots.h"
#include "backend/cpu/simd/vector_math.h"

namespace mx::cpu::MX_ISA {

constexpr int kQuantizedVectors = kRegisters / 8;
constexpr int kQuantizedRows = kRegisters == 32 ? 6 : 4;
constexpr int64_t kQuantizedWidth = int64_t{kQuantizedVectors} * kLanes;

struct LaneExtremes {
  Vec low;
  Vec high;
  /// Zero times a number is NaN unless the number is finite.
  Vec flaws;

  MX_INLINE void take(Vec values) {
    low = min(values, low);
    high = max(values, high);
    flaws = multiply_add(values, Vec{}, flaws);
  }
};

inline Extremes find_extremes(const float* x, int64_t count) {
  // Two, so that a step need not wait for the one before.
  LaneExtremes even{};
  LaneExtremes odd{};
  int64_t i = 0;
  for (; i + int64_t{2} * kLanes <= count; i += int64_t{2} * kLanes) {
    even.take(load(x + i));
    odd.take(load(x + i + kLanes));
  }
  for (; i < count; i += kLanes) even.take(load_up_to(x + i, count - i));
  const float flaw = fold_lanes<add>(even.flaws + odd.flaws)[0];
  return {fold_lanes<min>(min(even.low, odd.low))[0] + flaw,
          fold_lanes<max>(max(even.high, odd.high))[0] + flaw};
}

template <class Dots>
int32_t encode(const float* x, int64_t count, const Rounding& rounding, int32_t* words) {
  using Codes = typename Dots::Codes;
  const Vec factor = broadcast(rounding.factor);
  const Vec top = broadcast(rounding.top);
  const int32_t shift = rounding.shift;
  auto* to = reinterpret_cast<char*>(words);
  Ints sums{};
  for (int64_t i = 0; i < count; i += kLanes, to += sizeof(Codes)) {
    // With min() between them, no compiler fuses the product and the sum, which would round
    // differently from one instruction set to the next.
    const Vec rounded = min(load_up_to(x + i, count - i) * factor, top) + kRounder;
    const auto levels = reinterpret_cast<Ints>(bits_of(rounded) - bits_of(broadcast(kRounder)));
    const auto codes = convert_lanes<Codes>(levels + shift);
    std::memcpy(to, &codes, sizeof codes);
    sums += levels;
  }
  // Exact, since no sum of levels is above 2^24.
  return static_cast<int32_t>(fold_lanes<add>(to_float(sums))[0]);
}

template <class Lanes>
MX_INLINE Lanes load_words(const int32_t* from) {
  Lanes v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

/// Within 2.1e-4 of GELU, which is far less than rounding has cost its argument, in a third of the
/// time. It is a minimax fit of what GELU takes from ReLU, which depends on the size of x alone.
MX_INLINE Vec quick_gelu(Vec x) {
  const Vec z = min(fabs(x), broadcast(4.0f));
  Vec series = multiply_add(z, broadcast(0.000646516658f), broadcast(-0.00997779491f));
  series = multiply_add(series, z, broadcast(0.0579130467f));
  series = multiply_add(series, z, broadcast(-0.141061723f));
  series = multiply_add(series, z, broadcast(0.0446381991f));
  series = multiply_add(series, z, broadcast(0.38928683f));
  return multiply_add(multiply_add(series, z, broadcast(-0.5f)), z, relu(x));
}

/// In place, on row-major [m, n].
template <Vec (*kFunction)(Vec)>
void activate_rows(float* data, int64_t stride, int64_t m, int64_t n) {
  for (; m > 0; --m, data += stride) {
    for (int64_t j = 0; j < n; j += kLanes) {
      store_up_to(data + j, kFunction(load_up_to(data + j, n - j)), n - j);
    }
  }
}

/// Turns the sums of a row's codes into numbers, for n columns. With a constant n there is no loop.
MX_INLINE void deliver_row(const QuantizedProduct& p, int64_t row, const Words* sums, int64_t n) {
  const Vec scale = broadcast(p.rows[row].scale);
  const auto shift = static_cast<uint32_t>(p.rows[row].shift);
  const int64_t at = row * p.y_stride;
  MX_UNROLLED for (int64_t j = 0; j < kQuantizedWidth; j += kLanes) {
    if (j >= n) continue;
    const Words levels = sums[j / kLanes] - shift * load_words<Words>(p.b_sums + j);
    const Vec numbers = to_float(reinterpret_cast<Ints>(levels)) * load(p.b_scales + j);
    Vec y = multiply_add(numbers, scale, p.bias ? load_up_to(p.bias + j, n - j) : Vec{});
    if (p.residual) y += load_up_to(p.residual + at + j, n - j);
    store_up_to(p.y + at + j, y, n - j);
  }
}

using RowSums = Words[kQuantizedVectors];

inline void deliver_rows(const QuantizedProduct& product, int64_t row, const RowSums* sums,
                         int64_t count) {
  // A copy, which the stores cannot alias.
  const QuantizedProduct p = product;
  if (p.n == kQuantizedWidth) {
    for (int64_t r = 0; r < count; ++r) deliver_row(p, row + r, sums[r], kQuantizedWidth);
  } else {
    for (int64_t r = 0; r < count; ++r) deliver_row(p, row + r, sums[r], p.n);
  }
  float* const y = p.y + row * p.y_stride;
  if (p.activation == Fn::relu) activate_rows<relu>(y, p.y_stride, count, p.n);
  if (p.activation == Fn::tanh) activate_rows<tanh>(y, p.y_stride, count, p.n);
  if (p.activation == Fn::sigmoid) activate_rows<sigmoid>(y, p.y_stride, count, p.n);
  if (p.activation == Fn::gelu) activate_rows<quick_gelu>(y, p.y_stride, count, p.n);
}

/// Computes the rows from `row` on, with ever lower tiles for those left over.
template <class Dots, int kRows>
__attribute__((noinline)) void multiply_codes(const QuantizedProduct& p, int64_t row) {
  for (; row + kRows <= p.m; row += kRows) {
    for (int64_t at = row * p.y_stride; at < (row + kRows) * p.y_stride; at += p.y_stride) {
      MX_UNROLLED for (int64_t j = 0; j < kQuantizedWidth; j += 16) {
        __builtin_prefetch(p.y + at + j, 1, 2);
        if (p.residual) __builtin_prefetch(p.residual + at + j, 0, 2);
      }
    }
    Words sums[kRows][kQuantizedVectors];
    MX_UNROLLED for (int r = 0; r < kRows; ++r) {
      MX_UNROLLED for (int v = 0; v < kQuantizedVectors; ++v) sums[r][v] = Words{};
    }
    const int32_t* a = p.a + row * p.a_stride;
    const int32_t* b = p.b;
    const int32_t* const end = a + p.words;
    do {
      MX_UNROLLED for (int r = 0; r < kRows; ++r) {
        const Ints factor = a[r * p.a_stride] - Ints{};
        MX_UNROLLED for (int64_t v = 0; v < kQuantizedVectors; ++v) {
          sums[r][v] = Dots::add_products(sums[r][v], factor, load_words<Ints>(b + v * kLanes));
        }
      }
      b += kQuantizedWidth;
    } while (++a != end);
    // A loop may index this copy, while the sums stay in registers.
    RowSums finished[kRows];
    MX_UNROLLED for (int r = 0; r < kRows; ++r) {
      MX_UNROLLED for (int v = 0; v < kQuantizedVectors; ++v) finished[r][v] = sums[r][v];
    }
    deliver_rows(p, row, finished, kRows);
  }
  if constexpr (kRows > 1) {
    if (row < p.m) multiply_codes<Dots, (kRows > 4 ? 4 : kRows / 2)>(p, row);
  }
}

template <class Dots>
void multiply_quantized(const QuantizedProduct& product) {
  multiply_codes<Dots, kQuantizedRows>(product, 0);
}

template <class Dots>
constexpr QuantizedRoutines kQuantizedRoutines{sizeof(Ints) / sizeof(typename Dots::Codes),
                                               Dots::kLowestCode,
                                               kQuantizedRows,
                                               kQuantizedWidth,
                                               find_extremes,
                                               encode<Dots>,
                                               multiply_quantized<Dots>};

// NOLINTNEXTLINE(misc-definitions-in-headers): one source file includes this for each namespace.
const QuantizedRoutines& quantized_routines() {
#ifdef MX_HAS_BYTE_DOTS
  if (ByteDots::is_available()) return kQuantizedRoutines<ByteDots>;
#endif
  return kQuantizedRoutines<ShortDots>;
}

}  // namespace mx::cpu::MX_ISA
