#pragma once

#include <cstdint>

#include "backend/cpu/simd/dispatch.h"
#include "runtime/scalar_functions.h"

namespace mx::cpu {

/// In a cache line.
constexpr int64_t kLineFloats = 16;

/// Element (i, j) is data[rows[i] + columns[j]]. That describes a dense matrix, its transpose, and
/// the windows of a convolution, so one microkernel serves them all and nothing is unfolded.
struct IndexedMatrix {
  const float* data = nullptr;
  const int64_t* rows = nullptr;
  const int64_t* columns = nullptr;
};

/// Where the sums of a product go. Rows may overlap if `accumulate` is set.
struct Destination {
  /// Element (i, j) is data[rows[i] + j].
  float* data = nullptr;
  const int64_t* rows = nullptr;
  /// Null, or a term for each column.
  const float* bias = nullptr;
  bool accumulate = false;
  bool relu = false;
};

/// Memory that will be needed next. The microkernel fetches it a little at each step, so that the
/// copies between products do not leave the arithmetic waiting.
struct Lookahead {
  struct Range {
    const float* begin = nullptr;
    const float* end = nullptr;
  };
  Range ranges[2];
};

/// Part of a row-major matrix.
struct Block {
  const float* data = nullptr;
  int64_t stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;
};

/// a [m, k] times b [k, n]. Unless a routine says otherwise, n is at most the panel width, and the
/// rows of b are padded to whole vectors.
struct PanelProduct {
  IndexedMatrix a;
  const float* b = nullptr;
  Destination c;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  Lookahead* lookahead = nullptr;
  /// Of `a`.
  bool has_adjacent_columns = false;
  /// What the caller will read next. It is fetched if the columns are adjacent and there is no
  /// lookahead.
  Block upcoming = {};
};

/// A copy between two row-major matrices. The extents are those of the source.
struct MatrixCopy {
  const float* from = nullptr;
  int64_t from_stride = 0;
  float* to = nullptr;
  int64_t to_stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;
};

/// The columns that multiply_dots computes at once.
constexpr int kDotColumns = 4;

struct ProductRoutines {
  int64_t lanes;
  /// A product costs as much as if its columns were rounded up to a multiple of this.
  int64_t column_step;
  int64_t panel_width;

  void (*multiply)(const PanelProduct& product);
  /// For any n, where the columns of `a` are adjacent and `b` is a plain [n, k].
  void (*multiply_dots)(const PanelProduct& product, int64_t b_stride);
  /// Delivers row-major sums [m, n] that were computed elsewhere.
  void (*deposit)(const float* sums, int64_t m, int64_t n, const Destination& to);

  /// These two pad the rows that they write with zeros, to whole vectors.
  void (*pack)(const MatrixCopy& copy);
  void (*pack_transposed)(const MatrixCopy& copy);
  void (*transpose)(const MatrixCopy& copy);

  /// Applies tanh or sigmoid in place.
  void (*activate)(Fn fn, float* data, int64_t count);
};

MX_DISPATCH(ProductRoutines, product_routines)

}  // namespace mx::cpu
