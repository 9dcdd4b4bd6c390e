// The part of runtime/host_matrix.h that works by reflections and rotations. Its inputs come from
// float32, so their squares neither overflow nor vanish.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "runtime/host_matrix.h"

namespace mx {
namespace {

double dot(const double* a, const double* b, int64_t count) {
  return std::inner_product(a, a + count, b, 0.0);
}

/// Householder's reflection I - v v', which acts on the columns from `first`.
struct Reflection {
  /// The one that gathers those entries of `row` into the first of them. It is applied to `row`.
  Reflection(double* row, int64_t from, int64_t columns) : first(from) {
    double* x = row + first;
    const int64_t count = columns - first;
    const double rest = dot(x + 1, x + 1, count - 1);
    if (rest == 0) return;
    const double length = std::copysign(std::sqrt(x[0] * x[0] + rest), x[0]);
    v.assign(x, x + count);
    v[0] += length;
    const double scale = 1 / std::sqrt(length * v[0]);
    for (double& entry : v) entry *= scale;
    std::fill(x, x + count, 0.0);
    x[0] = -length;
  }

  int64_t size() const { return static_cast<int64_t>(v.size()); }

  void apply_to_rows(HostMatrix& a, int64_t first_row) const {
    for (int64_t i = first_row; i < a.rows(); ++i) {
      double* x = a[i] + first;
      const double along = dot(x, v.data(), size());
      for (int64_t j = 0; j < size(); ++j) x[j] -= along * v[j];
    }
  }

  /// Reflects the rows and the columns of the block that starts at (first, first).
  void apply_to_symmetric(HostMatrix& a) const {
    std::vector<double> w(v.size());
    for (int64_t i = 0; i < size(); ++i) w[i] = dot(a[first + i] + first, v.data(), size());
    const double excess = dot(w.data(), v.data(), size()) / 2;
    for (int64_t i = 0; i < size(); ++i) w[i] -= excess * v[i];
    for (int64_t i = 0; i < size(); ++i) {
      double* x = a[first + i] + first;
      for (int64_t j = 0; j < size(); ++j) x[j] -= v[i] * w[j] + w[i] * v[j];
    }
  }

  int64_t first;
  /// Empty for the identity.
  std::vector<double> v;
};

/// The first rows of the reflections' product, last one leftmost.
HostMatrix product_of(const std::vector<Reflection>& reflections, int64_t rows, int64_t columns) {
  HostMatrix q = HostMatrix::identity(rows, columns);
  for (auto each = reflections.rbegin(); each != reflections.rend(); ++each) {
    each->apply_to_rows(q, each->first);
  }
  return q;
}

/// A symmetric matrix as basis' T basis, where T is tridiagonal.
class Tridiagonal {
 public:
  explicit Tridiagonal(HostMatrix a) : basis(0, 0), diagonal(a.rows()), beside_(a.rows()) {
    const int64_t n = a.rows();
    std::vector<Reflection> reflections;
    for (int64_t k = 0; k + 1 < n; ++k) {
      reflections.emplace_back(a[k], k + 1, n).apply_to_symmetric(a);
      beside_[k] = a[k][k + 1];
    }
    for (int64_t k = 0; k < n; ++k) diagonal[k] = a[k][k];
    basis = product_of(reflections, n, n);
  }

  /// The symmetric QR algorithm, which takes two or three sweeps for each eigenvalue.
  void diagonalize() {
    double size = 0;
    for (size_t k = 0; k < diagonal.size(); ++k) {
      size = std::max(size, std::fabs(diagonal[k]) + std::fabs(beside_[k]));
    }
    const double negligible = size * std::numeric_limits<double>::epsilon();
    int64_t sweeps_left = 30 * basis.rows();
    for (int64_t last = basis.rows() - 1; last > 0;) {
      int64_t first = last;
      while (first > 0 && std::fabs(beside_[first - 1]) > negligible) --first;
      if (first == last) {
        --last;
      } else {
        ensure(--sweeps_left >= 0, "the eigenvalues of a finite matrix converge");
        sweep(first, last);
      }
    }
  }

  HostMatrix basis;
  std::vector<double> diagonal;

 private:
  /// The eigenvalue of the last two rows that is nearer to the last entry.
  double wilkinson_shift(int64_t last) const {
    const double half_gap = (diagonal[last - 1] - diagonal[last]) / 2;
    const double b = beside_[last - 1];
    return diagonal[last] - b * b / (half_gap + std::copysign(std::hypot(half_gap, b), half_gap));
  }

  /// Each rotation removes the entry that the one before put outside the band.
  void sweep(int64_t first, int64_t last) {
    double x = diagonal[first] - wilkinson_shift(last);
    double outside = beside_[first];
    for (int64_t k = first; k < last; ++k) {
      const double length = std::hypot(x, outside);
      const double c = length == 0 ? 1 : x / length;
      const double s = length == 0 ? 0 : outside / length;
      if (k > first) beside_[k - 1] = length;
      rotate(k, c, s);
      x = beside_[k];
      if (k + 1 == last) break;
      outside = s * beside_[k + 1];
      beside_[k + 1] *= c;
    }
  }

  /// In the plane of k and k + 1.
  void rotate(int64_t k, double c, double s) {
    const double gap = diagonal[k + 1] - diagonal[k];
    const double moved = s * (s * gap + 2 * c * beside_[k]);
    diagonal[k] += moved;
    diagonal[k + 1] -= moved;
    beside_[k] = c * s * gap + (c * c - s * s) * beside_[k];
    double* upper = basis[k];
    double* lower = basis[k + 1];
    for (int64_t j = 0; j < basis.columns(); ++j) {
      const double before = upper[j];
      upper[j] = c * before + s * lower[j];
      lower[j] = c * lower[j] - s * before;
    }
  }

  std::vector<double> beside_;
};

/// Sizes are compared as the float32 that they become, so that rounding does not break a tie.
double leading_sign(const double* vector, int64_t count) {
  const auto is_smaller = [](double a, double b) {
    return std::fabs(static_cast<float>(a)) < std::fabs(static_cast<float>(b));
  };
  return std::copysign(1.0, *std::max_element(vector, vector + count, is_smaller));
}

/// Copies the lower triangle over the upper, and tells whether it is finite.
bool mirror_lower(HostMatrix& a) {
  bool is_finite = true;
  for (int64_t i = 0; i < a.rows(); ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      a[j][i] = a[i][j];
      is_finite = is_finite && std::isfinite(a[i][j]);
    }
  }
  return is_finite;
}

}  // namespace

LqFactors lq_factors(HostMatrix a) {
  std::vector<Reflection> reflections;
  HostMatrix l(a.rows(), a.rows());
  for (int64_t k = 0; k < a.rows(); ++k) {
    reflections.emplace_back(a[k], k, a.columns()).apply_to_rows(a, k + 1);
    std::copy_n(a[k], k + 1, l[k]);
  }
  return {product_of(reflections, a.rows(), a.columns()), std::move(l)};
}

Eigensystem symmetric_eigensystem(HostMatrix a) {
  const int64_t n = a.rows();
  Eigensystem result{HostMatrix(n, n), HostMatrix(1, n)};
  if (!mirror_lower(a)) {
    std::fill_n(result.vectors[0], n * n, std::numeric_limits<double>::quiet_NaN());
    std::fill_n(result.values[0], n, std::numeric_limits<double>::quiet_NaN());
    return result;
  }
  Tridiagonal form(std::move(a));
  form.diagonalize();
  std::vector<std::pair<double, int64_t>> ranked(n);
  for (int64_t i = 0; i < n; ++i) ranked[i] = {form.diagonal[i], i};
  std::sort(ranked.begin(), ranked.end());
  for (int64_t i = 0; i < n; ++i) {
    const double* vector = form.basis[ranked[i].second];
    const double sign = leading_sign(vector, n);
    for (int64_t j = 0; j < n; ++j) result.vectors[i][j] = sign * vector[j];
    result.values[0][i] = ranked[i].first;
  }
  return result;
}

}  // namespace mx
