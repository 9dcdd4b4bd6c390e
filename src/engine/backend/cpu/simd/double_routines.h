#pragma once

#include <cmath>
#include <cstdint>

#include "backend/cpu/simd/dispatch.h"
#include "backend/cpu/special_functions.h"
#include "runtime/scalar_functions.h"

// The vector loops for float64. None touches memory outside its operands, except where it asks for
// padding. Steps and strides count doubles.

namespace mx::cpu {

/// The doubles in the widest vector. A padded row is a multiple of this long.
constexpr int64_t kMaxDoubleLanes = 8;

/// One function of the scalar table over `count` elements. `y` may be any other argument.
using TypedLoop = void (*)(void* y, const void* a, const void* b, const void* c, int64_t count);

/// A sum, and beside it what rounding has taken from it. Together they have twice the precision.
struct CompensatedSum {
  double sum;
  double error;

  void add(double x) {
    const double rounded = sum + x;
    const double from_x = rounded - sum;
    error += (sum - (rounded - from_x)) + (x - from_x);
    sum = rounded;
  }
  void add(const CompensatedSum& other) {
    add(other.sum);
    error += other.error;
  }
  /// An infinity in the sum makes the error NaN.
  double value() const { return std::isfinite(error) ? sum + error : sum; }
};

/// Adds a [m, k] times b [k, n] to the padded rows of c.
struct DoubleProduct {
  const double* a;
  int64_t a_row_step;
  int64_t a_column_step;
  const double* b;
  int64_t b_stride;
  double* c;
  int64_t c_stride;
  int64_t m;
  int64_t n;
  int64_t k;
};

struct DoubleRoutines {
  TypedLoop (*map)(Fn fn);
  CompensatedSum (*sum)(const double* x, int64_t length);
  /// Gives the two parts of the compensated sum of each column of x [length, width]. Both are
  /// padded.
  void (*sum_columns)(double* sums, double* errors, const double* x, int64_t length, int64_t width,
                      int64_t stride);
  /// For a b whose rows are contiguous.
  void (*add_scaled_rows)(const DoubleProduct& product);
  /// For a b whose columns are contiguous, and an a whose rows are.
  void (*add_dots)(const DoubleProduct& product);
};

MX_DISPATCH(DoubleRoutines, double_routines)

}  // namespace mx::cpu
