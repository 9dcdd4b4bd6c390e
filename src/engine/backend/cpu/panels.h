#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/cpu/simd/product_routines.h"
#include "base/shape.h"

namespace mx::cpu {

/// A matrix packed as the right operand of the microkernel, in memory that the caller owns. It is
/// for kernels that multiply many small matrices, each on one thread.
class Panels {
 public:
  static int64_t floats(int64_t rows, int64_t columns) {
    return rows * round_up(columns, kLineFloats);
  }

  Panels(const ProductRoutines& routines, float* memory) : routines_(routines), memory_(memory) {}

  void pack(const Block& matrix) {
    rows_ = matrix.rows;
    columns_ = matrix.columns;
    for_each_panel([&](int64_t column, int64_t width, int64_t pitch) {
      routines_.pack({matrix.data + column, matrix.stride, start(column), pitch, rows_, width});
    });
  }

  /// Its columns are padded with zeros to whole vectors, and products fill that padding too.
  void pack_transpose_of(const Block& matrix) {
    rows_ = matrix.columns;
    columns_ = round_up(matrix.rows, routines_.lanes);
    for_each_panel([&](int64_t column, int64_t width, int64_t pitch) {
      routines_.pack_transposed({matrix.data + column * matrix.stride, matrix.stride, start(column),
                                 pitch, std::min(width, matrix.rows - column), rows_});
    });
  }

  /// a [m, k] times the k rows of this matrix from `first_row` on.
  void multiply(const IndexedMatrix& a, int64_t m, int64_t k, int64_t first_row,
                const Destination& to) const {
    PanelProduct product{a, nullptr, to, m, 0, k};
    product.has_adjacent_columns = k == 1 || a.columns[1] == a.columns[0] + 1;
    for_each_panel([&](int64_t column, int64_t width, int64_t pitch) {
      product.b = start(column) + first_row * pitch;
      product.c.data = to.data + column;
      product.n = width;
      routines_.multiply(product);
    });
  }

 private:
  float* start(int64_t column) const { return memory_ + column * rows_; }

  template <class Body>
  void for_each_panel(const Body& body) const {
    for (int64_t column = 0; column < columns_; column += routines_.panel_width) {
      const int64_t width = std::min(routines_.panel_width, columns_ - column);
      body(column, width, round_up(width, routines_.lanes));
    }
  }

  const ProductRoutines& routines_;
  float* memory_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
};

}  // namespace mx::cpu
