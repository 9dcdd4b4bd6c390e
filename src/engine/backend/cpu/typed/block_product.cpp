#include "backend/cpu/typed/block_product.h"

#include <algorithm>
#include <array>

#include "base/shape.h"

namespace mx::cpu {
namespace {

/// The vector loops want `a` to be the thin operand. If it is b, they make the transpose of c, from
/// the transposes of b and a.
struct Oriented {
  explicit Oriented(const BlockProduct<double>& p)
      : a(p.a), b(p.b), m(p.m), n(p.n), c_row_step(p.c_stride) {
    if (n <= kThinSide && n < m) {
      std::swap(a, b);
      a.transposed = !a.transposed;
      b.transposed = !b.transposed;
      std::swap(m, n);
      std::swap(c_row_step, c_column_step);
    }
    // A vector is contiguous whichever way it is said to be stored, so follow its length.
    if (b.stride == 1) b = {b.data, 1, p.k > 1 && n == 1};
  }

  Matrix<double> a;
  Matrix<double> b;
  int64_t m;
  int64_t n;
  int64_t c_row_step;
  int64_t c_column_step = 1;
};

/// Of the sums that are made at a time, and of a packed piece of `a`. Both stay in cache.
constexpr int64_t kTileDoubles = 4096;

/// For dot products too short to repay adding up the lanes of a vector.
void add_short_dots(const DoubleProduct& p) {
  for (int64_t i = 0; i < p.m; ++i) {
    for (int64_t term = 0; term < p.k; ++term) {
      const double factor = p.a[i * p.a_row_step + term * p.a_column_step];
      double* c = p.c + i * p.c_stride;
      for (int64_t j = 0; j < p.n; ++j) c[j] += factor * p.b[j * p.b_stride + term];
    }
  }
}

/// Goes along k in pieces, and packs those of `a` if its rows are not contiguous.
void add_dots(const DoubleRoutines& routines, const DoubleProduct& whole) {
  if (whole.k <= 3) return add_short_dots(whole);
  alignas(64) std::array<double, kTileDoubles> packed;
  const int64_t depth = kTileDoubles / whole.m / kMaxDoubleLanes * kMaxDoubleLanes;
  for (int64_t first = 0; first < whole.k; first += depth) {
    DoubleProduct p = whole;
    p.a += first * p.a_column_step;
    p.b += first;
    p.k = std::min(depth, whole.k - first);
    if (p.a_column_step != 1) {
      const int64_t pitch = round_up(p.k, kMaxDoubleLanes);
      for (int64_t i = 0; i < p.m; ++i) {
        for (int64_t j = 0; j < p.k; ++j) {
          packed[i * pitch + j] = p.a[i * p.a_row_step + j * p.a_column_step];
        }
      }
      p.a = packed.data();
      p.a_row_step = pitch;
      p.a_column_step = 1;
    }
    routines.add_dots(p);
  }
}

}  // namespace

bool multiplies_by_dots(const BlockProduct<double>& product) {
  return Oriented(product).b.transposed;
}

void multiply_by_vectors(const DoubleRoutines& routines, const BlockProduct<double>& product) {
  const Oriented p(product);
  alignas(64) std::array<double, kTileDoubles> sums;
  const int64_t width = kTileDoubles / std::min(p.m, kThinSide) / kMaxDoubleLanes * kMaxDoubleLanes;
  for (int64_t column = 0; column < p.n; column += width) {
    const int64_t n = std::min(width, p.n - column);
    const int64_t pitch = round_up(n, kMaxDoubleLanes);
    for (int64_t row = 0; row < p.m; row += kThinSide) {
      const int64_t m = std::min(kThinSide, p.m - row);
      std::fill_n(sums.begin(), m * pitch, 0.0);
      const DoubleProduct tile = {p.a.from(row, 0).data,
                                  p.a.row_step(),
                                  p.a.column_step(),
                                  p.b.from(0, column).data,
                                  p.b.stride,
                                  sums.data(),
                                  pitch,
                                  m,
                                  n,
                                  product.k};
      p.b.transposed ? add_dots(routines, tile) : routines.add_scaled_rows(tile);
      for (int64_t i = 0; i < m; ++i) {
        double* c = product.c + (row + i) * p.c_row_step + column * p.c_column_step;
        if (p.c_column_step == 1) {
          std::copy_n(&sums[i * pitch], n, c);
        } else {
          for (int64_t j = 0; j < n; ++j) c[j * p.c_column_step] = sums[i * pitch + j];
        }
      }
    }
  }
}

void multiply_by_loops(const BlockProduct<uint64_t>& product) {
  auto [a, b, c, c_stride, m, n, k] = product;
  for (int64_t i = 0; i < m; ++i, c += c_stride) {
    const uint64_t* row = a.from(i, 0).data;
    std::fill_n(c, n, 0);
    // The inner loop follows the memory of b.
    for (int64_t j = 0; b.transposed && j < n; ++j) {
      const uint64_t* column = b.from(0, j).data;
      uint64_t sum = 0;
      for (int64_t p = 0; p < k; ++p) sum += row[p * a.column_step()] * column[p];
      c[j] = sum;
    }
    for (int64_t p = 0; !b.transposed && p < k; ++p) {
      const uint64_t factor = row[p * a.column_step()];
      const uint64_t* terms = b.from(p, 0).data;
      for (int64_t j = 0; j < n; ++j) c[j] += factor * terms[j];
    }
  }
}

}  // namespace mx::cpu
