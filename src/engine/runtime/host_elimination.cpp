// The part of runtime/host_matrix.h that works by elimination.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "runtime/host_matrix.h"

namespace mx {
namespace {

void subtract_multiple(double* row, double factor, const double* other, int64_t count) {
  for (int64_t j = 0; j < count; ++j) row[j] -= factor * other[j];
}

void divide(double* row, double divisor, int64_t count) {
  for (int64_t j = 0; j < count; ++j) row[j] /= divisor;
}

}  // namespace

HostMatrix HostMatrix::identity(int64_t rows, int64_t columns) {
  HostMatrix result(rows, columns);
  for (int64_t i = 0; i < rows; ++i) result[i][i] = 1;
  return result;
}

bool cholesky_in_place(HostMatrix& a) {
  const int64_t n = a.rows();
  std::vector<double> column(n);
  for (int64_t k = 0; k < n; ++k) {
    if (!(a[k][k] > 0)) return false;
    a[k][k] = std::sqrt(a[k][k]);
    std::fill(a[k] + k + 1, a[k] + n, 0.0);
    for (int64_t i = k + 1; i < n; ++i) {
      column[i] = a[i][k] /= a[k][k];
      subtract_multiple(a[i] + k + 1, column[i], &column[k + 1], i - k);
    }
  }
  return true;
}

void solve_lower_in_place(const HostMatrix& l, HostMatrix& b) {
  for (int64_t i = 0; i < b.rows(); ++i) {
    for (int64_t k = 0; k < i; ++k) subtract_multiple(b[i], l[i][k], b[k], b.columns());
    divide(b[i], l[i][i], b.columns());
  }
}

Elimination::Elimination(HostMatrix a) : factors_(std::move(a)), origins_(factors_.rows()) {
  HostMatrix& f = factors_;
  const int64_t n = f.rows();
  std::iota(origins_.begin(), origins_.end(), 0);
  for (int64_t k = 0; k < n; ++k) {
    int64_t best = k;
    for (int64_t i = k + 1; i < n; ++i) {
      if (std::fabs(f[i][k]) > std::fabs(f[best][k]) || std::isnan(f[i][k])) best = i;
    }
    if (best != k) {
      std::swap_ranges(f[k], f[k] + n, f[best]);
      std::swap(origins_[k], origins_[best]);
      is_odd_ = !is_odd_;
    }
    is_singular_ = has_no_pivot(k);
    if (is_singular_) return;
    for (int64_t i = k + 1; i < n; ++i) {
      f[i][k] /= f[k][k];
      subtract_multiple(f[i] + k + 1, f[i][k], f[k] + k + 1, n - k - 1);
    }
  }
}

// The measure is what was subtracted to leave the pivot, so a badly scaled matrix still passes.
bool Elimination::has_no_pivot(int64_t k) const {
  double subtracted = 0;
  for (int64_t j = 0; j < k; ++j) subtracted += std::fabs(factors_[k][j] * factors_[j][k]);
  const double rounding = 4 * static_cast<double>(k) * std::numeric_limits<double>::epsilon();
  return factors_[k][k] == 0 || std::fabs(factors_[k][k]) < rounding * subtracted;
}

double Elimination::sign() const {
  if (is_singular_) return 0;
  double sign = is_odd_ ? -1 : 1;
  for (int64_t k = 0; k < factors_.rows(); ++k) {
    sign *= std::isnan(factors_[k][k]) ? factors_[k][k] : std::copysign(1.0, factors_[k][k]);
  }
  return sign;
}

double Elimination::log_size() const {
  if (is_singular_) return -std::numeric_limits<double>::infinity();
  double sum = 0;
  for (int64_t k = 0; k < factors_.rows(); ++k) sum += std::log(std::fabs(factors_[k][k]));
  return sum;
}

HostMatrix Elimination::inverse() const {
  const int64_t n = factors_.rows();
  HostMatrix x(n, n);
  for (int64_t i = 0; i < n; ++i) {
    x[i][origins_[i]] = 1;
    for (int64_t k = 0; k < i; ++k) subtract_multiple(x[i], factors_[i][k], x[k], n);
  }
  for (int64_t i = n - 1; i >= 0; --i) {
    for (int64_t k = i + 1; k < n; ++k) subtract_multiple(x[i], factors_[i][k], x[k], n);
    divide(x[i], factors_[i][i], n);
  }
  return x;
}

}  // namespace mx
