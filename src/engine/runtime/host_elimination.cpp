// The part of runtime/host_matrix.h that works by elimination.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

#include "base/host.h"
#include "runtime/host_matrix.h"
#include "runtime/lapack.h"

namespace mx {
namespace {

using lapack::call;

/// |a| x, where the bars take the size of each entry.
std::vector<double> product_of_sizes(const HostMatrix& a, const std::vector<double>& x) {
  std::vector<double> y(x.size());
  for (int j = 0; j < a.columns(); ++j) {
    for (int i = 0; i < a.rows(); ++i) y[i] += std::fabs(a(i, j)) * x[j];
  }
  return y;
}

/// Whether Bauer's condition number, the largest eigenvalue of |inverse| |a|, is below 1 / epsilon.
/// No change of the entries by that share can then make `a` singular. Unlike the condition number
/// that solve() tests, it does not depend on the units of the rows and the columns.
bool is_well_conditioned(const HostMatrix& a, const HostMatrix& inverse, double epsilon) {
  // The largest growth of an entry in a step of the power method is a bound on that eigenvalue,
  // and the first step nearly always settles the matter.
  constexpr int kSteps = 16;
  std::vector<double> x(a.rows(), 1.0);
  for (int step = 0; step < kSteps; ++step) {
    std::vector<double> y = product_of_sizes(inverse, product_of_sizes(a, x));
    for (double& entry : y) entry *= epsilon;
    if (std::equal(y.begin(), y.end(), x.begin(), std::less<>())) return true;
    if (std::equal(y.begin(), y.end(), x.begin(), std::greater_equal<>())) return false;
    x = std::move(y);
  }
  return false;
}

/// If the zeros of `a` make it singular, the elimination can fill one with rounding error, and
/// invert that other matrix. The product with `a` then lacks a dimension, which its trace shows.
bool is_inverse(const HostMatrix& a, const HostMatrix& inverse) {
  double trace = 0;
  for (int j = 0; j < a.columns(); ++j) {
    for (int i = 0; i < a.rows(); ++i) trace += a(i, j) * inverse(j, i);
  }
  return std::fabs(trace - a.rows()) < 0.5;
}

}  // namespace

bool cholesky_in_place(HostMatrix& a, double epsilon) {
  const int n = a.rows();
  std::vector<double> diagonal(n);
  for (int k = 0; k < n; ++k) diagonal[k] = a(k, k);
  for (int k = 0; k < n; k += kBlockSide) {
    if (k > 0) host::check_interrupt();
    const int side = std::min(kBlockSide, n - k);
    const int next = k + side;
    int failed_pivot = 0;
    call(lapack::dpotrf_, 'U', side, &a(k, k), n, &failed_pivot);
    if (failed_pivot != 0) return false;
    for_each_block(next, n, side * side, [&](int j, int width) {
      call(lapack::dtrsm_, 'L', 'U', 'T', 'N', side, width, 1.0, &a(k, k), n, &a(k, j), n);
    });
    for_each_block(next, n, 1.0 * side * (n - next), [&](int j, int width) {
      call(lapack::dgemm_, 'T', 'N', j + width - next, width, side, -1.0, &a(k, next), n, &a(k, j),
           n, 1.0, &a(next, j), n);
    });
  }
  for (int k = 0; k < n; ++k) {
    if (!(a(k, k) * a(k, k) > 2 * epsilon * diagonal[k])) return false;
  }
  a.clear_below_diagonal();
  return true;
}

bool solve_upper_in_place(const HostMatrix& u, HostMatrix& b) {
  const int n = u.rows();
  for (int k = 0; k < n; ++k) {
    if (u(k, k) == 0) return false;
  }
  for_each_block(0, b.rows(), 1.0 * n * n, [&](int i, int height) {
    call(lapack::dtrsm_, 'R', 'U', 'N', 'N', height, n, 1.0, &u(0, 0), n, &b(i, 0), b.rows());
  });
  return true;
}

LuFactors::LuFactors(HostMatrix a) : factors_(std::move(a)), pivots_(factors_.rows()) {
  HostMatrix& f = factors_;
  const int n = f.rows();
  // LAPACK could choose pivots that never meet a NaN.
  if (std::any_of(f.values().begin(), f.values().end(), [](double x) { return std::isnan(x); })) {
    f = HostMatrix::not_a_number(n, n);
    std::iota(pivots_.begin(), pivots_.end(), 1);
    return;
  }
  for (int k = 0; k < n; k += kBlockSide) {
    if (k > 0) host::check_interrupt();
    const int side = std::min(kBlockSide, n - k);
    const int next = k + side;
    int zero_pivot = 0;
    call(lapack::dgetrf_, n - k, side, &f(k, k), n, &pivots_[k], &zero_pivot);
    for (int i = k; i < next; ++i) pivots_[i] += k;
    const auto exchange_rows = [&](int j, int width) {
      call(lapack::dlaswp_, width, &f(0, j), n, k + 1, next, pivots_.data(), 1);
    };
    if (k > 0) exchange_rows(0, k);
    for (int i = k; i < next && !is_singular_; ++i) is_singular_ = has_no_pivot(i);
    if (is_singular_) return;
    for_each_block(next, n, 1.0 * side * (n - k), [&](int j, int width) {
      exchange_rows(j, width);
      call(lapack::dtrsm_, 'L', 'L', 'N', 'U', side, width, 1.0, &f(k, k), n, &f(k, j), n);
      call(lapack::dgemm_, 'N', 'N', n - next, width, side, -1.0, &f(next, k), n, &f(k, j), n, 1.0,
           &f(next, j), n);
    });
  }
}

// The measure is what was subtracted to leave the pivot, so a badly scaled matrix still passes.
bool LuFactors::has_no_pivot(int k) const {
  double subtracted = 0;
  for (int j = 0; j < k; ++j) subtracted += std::fabs(factors_(k, j) * factors_(j, k));
  const double rounding = 4.0 * k * std::numeric_limits<double>::epsilon();
  return factors_(k, k) == 0 || std::fabs(factors_(k, k)) < rounding * subtracted;
}

double LuFactors::sign() const {
  if (is_singular_) return 0;
  double sign = 1;
  for (int k = 0; k < factors_.rows(); ++k) {
    sign *= std::isnan(factors_(k, k)) ? factors_(k, k) : std::copysign(1.0, factors_(k, k));
    if (pivots_[k] != k + 1) sign = -sign;
  }
  return sign;
}

double LuFactors::log_size() const {
  if (is_singular_) return -std::numeric_limits<double>::infinity();
  double sum = 0;
  for (int k = 0; k < factors_.rows(); ++k) sum += std::log(std::fabs(factors_(k, k)));
  return sum;
}

HostMatrix LuFactors::inverse() const {
  const int n = factors_.rows();
  HostMatrix x = HostMatrix::identity(n, n);
  for_each_block(0, n, 1.0 * n * n, [&](int j, int width) {
    int info = 0;
    call(lapack::dgetrs_, 'N', n, width, &factors_(0, 0), n, pivots_.data(), &x(0, j), n, &info);
  });
  return x;
}

std::optional<HostMatrix> checked_inverse(const HostMatrix& a, double epsilon) {
  if (!a.is_finite()) return HostMatrix::not_a_number(a.rows(), a.columns());
  const LuFactors factors(a);
  if (factors.is_singular()) return std::nullopt;
  HostMatrix inverse = factors.inverse();
  if (!is_inverse(a, inverse) || !is_well_conditioned(a, inverse, epsilon)) return std::nullopt;
  return inverse;
}

}  // namespace mx
