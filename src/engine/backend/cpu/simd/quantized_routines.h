#pragma once

#include <cstdint>

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "backend/cpu/simd/dispatch.h"
#include "runtime/scalar_functions.h"

// Products of numbers that are rounded to whole *levels* of a scale. A level is stored as a *code*,
// and the codes that one instruction multiplies and adds up in a lane make a 32-bit *word*.

namespace mx::cpu {

/// Of some numbers and zero. Both are NaN if a number is not finite.
struct Extremes {
  float low = 0;
  float high = 0;
};

/// The level of x is x * factor, but at most `top`, rounded to even. Its code is that plus `shift`.
struct Rounding {
  float factor = 0;
  float top = 0;
  int32_t shift = 0;
};

/// What turns a row's sums back into numbers.
struct RowScale {
  float scale = 0;
  int32_t shift = 0;
};

/// a [m, words] times one panel of b, [words, panel_width], into the first n columns of y.
struct QuantizedProduct {
  const int32_t* a = nullptr;
  int64_t a_stride = 0;
  const RowScale* rows = nullptr;
  const int32_t* b = nullptr;
  /// For each column of the panel: its scale, and the sum of its levels.
  const float* b_scales = nullptr;
  const int32_t* b_sums = nullptr;
  /// These two may be null. The residual is laid out like y.
  const float* bias = nullptr;
  const float* residual = nullptr;
  Fn activation = Fn::identity;
  float* y = nullptr;
  int64_t y_stride = 0;
  int64_t m = 0;
  int64_t n = 0;
  int64_t words = 0;
};

struct QuantizedRoutines {
  int64_t codes_per_word;
  /// The codes of a must be among the 256 from this one on. Those of b are from -127 to 127.
  int32_t lowest_code;
  int64_t tile_rows;
  int64_t panel_width;

  Extremes (*extremes)(const float* x, int64_t count);
  /// Gives the sum of the levels. It writes whole vectors, as if zeros followed x.
  int32_t (*encode)(const float* x, int64_t count, const Rounding& rounding, int32_t* words);
  void (*multiply)(const QuantizedProduct& product);
};

MX_DISPATCH(QuantizedRoutines, quantized_routines)

}  // namespace mx::cpu
