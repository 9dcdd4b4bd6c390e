// The part of runtime/host_matrix.h that works by reflections. LAPACK writes to the reflections
// while it applies them, so one thread does all the work on a matrix.

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/host.h"
#include "runtime/host_matrix.h"
#include "runtime/lapack.h"

namespace mx {
namespace {

using lapack::call;

/// Enough for LAPACK's blocked methods on a matrix of this side. With less, it works unblocked.
int workspace_for(int side) { return side > 32 ? 64 * (side + 65) : side; }

/// Calls body(first, size) for each block of [0, count) in turn.
void for_each_block_in_order(int count, FunctionRef<void(int, int)> body) {
  for (int first = 0; first < count; first += kBlockSide) {
    if (first > 0) host::check_interrupt();
    body(first, std::min(kBlockSide, count - first));
  }
}

/// What LAPACK's dsytrd gives: a tridiagonal matrix, and the scales of the reflections that lead
/// to it. The reflections themselves replace the upper triangle of the symmetric matrix.
struct Tridiagonal {
  explicit Tridiagonal(HostMatrix& a) : diagonal(a.rows()), beside(a.rows()), scales(a.rows()) {
    constexpr int kPanel = 32;
    const int n = a.rows();
    std::vector<double> work(workspace_for(n));
    int left = n;
    while (left > kBlockSide) {
      call(lapack::dlatrd_, 'U', left, kPanel, &a(0, 0), n, beside.data(), scales.data(),
           work.data(), n);
      left -= kPanel;
      call(lapack::dsyr2k_, 'U', 'N', left, kPanel, -1.0, &a(0, left), n, work.data(), n, 1.0,
           &a(0, 0), n);
      for (int k = left; k < left + kPanel; ++k) diagonal[k] = a(k, k);
      host::check_interrupt();
    }
    int info = 0;
    call(lapack::dsytrd_, 'U', left, &a(0, 0), n, diagonal.data(), beside.data(), scales.data(),
         work.data(), workspace_for(n), &info);
  }

  /// It uses up `diagonal` and `beside`.
  Eigensystem eigensystem() {
    const int n = static_cast<int>(diagonal.size());
    Eigensystem system{HostMatrix(n, n), HostMatrix(n, 1)};
    const int work_size = 20 * n;
    const int integer_work_size = 10 * n;
    std::vector<double> work(work_size);
    std::vector<int> integer_work(integer_work_size);
    std::vector<int> supports(2 * diagonal.size());
    int found = 0;
    int info = 0;
    call(lapack::dstevr_, 'V', 'A', n, diagonal.data(), beside.data(), 0.0, 0.0, 0, 0, 0.0, &found,
         &system.values(0, 0), &system.vectors(0, 0), n, supports.data(), work.data(), work_size,
         integer_work.data(), integer_work_size, &info);
    ensure(info == 0, "the eigenvalues of a finite matrix converge");
    return system;
  }

  std::vector<double> diagonal;
  std::vector<double> beside;
  std::vector<double> scales;
};

/// Sizes are compared in float32, so that rounding does not break a tie.
double leading_sign(const double* vector, int count) {
  const auto is_smaller = [](double a, double b) {
    return std::fabs(static_cast<float>(a)) < std::fabs(static_cast<float>(b));
  };
  return std::copysign(1.0, *std::max_element(vector, vector + count, is_smaller));
}

}  // namespace

QrFactors qr_factors(HostMatrix a) {
  const int m = a.rows();
  const int n = a.columns();
  if (!a.is_finite()) return {HostMatrix::not_a_number(m, n), HostMatrix::not_a_number(n, n)};
  std::vector<double> scales(n);
  std::vector<double> work(workspace_for(n));
  int info = 0;
  for_each_block_in_order(n, [&](int k, int width) {
    call(lapack::dgeqrf_, m - k, width, &a(k, k), m, &scales[k], work.data(), workspace_for(n),
         &info);
    if (k + width == n) return;
    call(lapack::dormqr_, 'L', 'T', m - k, n - k - width, width, &a(k, k), m, &scales[k],
         &a(k, k + width), m, work.data(), workspace_for(n), &info);
  });
  QrFactors factors{HostMatrix::identity(m, n), HostMatrix(n, n)};
  for (int j = 0; j < n; ++j) std::copy_n(&a(0, j), j + 1, &factors.r(0, j));
  // The reflections after a block's own leave its columns of the identity as they are.
  for_each_block_in_order(n, [&](int j, int width) {
    call(lapack::dormqr_, 'L', 'N', m, width, j + width, &a(0, 0), m, scales.data(),
         &factors.q(0, j), m, work.data(), workspace_for(n), &info);
  });
  return factors;
}

Eigensystem symmetric_eigensystem(HostMatrix a) {
  const int n = a.rows();
  a.clear_below_diagonal();
  if (!a.is_finite()) return {HostMatrix::not_a_number(n, n), HostMatrix::not_a_number(n, 1)};
  Tridiagonal form(a);
  Eigensystem system = form.eigensystem();
  std::vector<double> work(workspace_for(n));
  for_each_block_in_order(n, [&](int j, int width) {
    int info = 0;
    call(lapack::dormtr_, 'L', 'U', 'N', n, width, &a(0, 0), n, form.scales.data(),
         &system.vectors(0, j), n, work.data(), workspace_for(n), &info);
  });
  for (int j = 0; j < n; ++j) {
    const double sign = leading_sign(&system.vectors(0, j), n);
    for (int i = 0; i < n; ++i) system.vectors(i, j) *= sign;
  }
  return system;
}

}  // namespace mx
