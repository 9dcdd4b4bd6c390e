#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

// Dense linear algebra on the host, in double precision. The methods are those of Golub and Van
// Loan's "Matrix Computations", arranged so that inner loops run along rows.

namespace mx {

class HostMatrix {
 public:
  /// Zeros.
  HostMatrix(int64_t rows, int64_t columns)
      : rows_(rows), columns_(columns), values_(static_cast<size_t>(rows * columns)) {}
  /// The first rows of the identity.
  static HostMatrix identity(int64_t rows, int64_t columns);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  double* operator[](int64_t row) { return values_.data() + row * columns_; }
  const double* operator[](int64_t row) const { return values_.data() + row * columns_; }

 private:
  int64_t rows_;
  int64_t columns_;
  std::vector<double> values_;
};

/// Replaces `a` with the lower triangular l with l l' = a, reading only its lower triangle. False
/// if it is not positive definite.
bool cholesky_in_place(HostMatrix& a);

/// Replaces `b` with the x with l x = b, reading only the lower triangle of `l`.
void solve_lower_in_place(const HostMatrix& l, HostMatrix& b);

/// Gaussian elimination with row exchanges.
class Elimination {
 public:
  explicit Elimination(HostMatrix a);

  /// Whether a pivot was zero, or nothing but rounding error.
  bool is_singular() const { return is_singular_; }
  /// The determinant is sign() * exp(log_size()).
  double sign() const;
  double log_size() const;
  /// Not for a singular matrix.
  HostMatrix inverse() const;

 private:
  bool has_no_pivot(int64_t k) const;

  /// The multipliers below the diagonal, and what they leave on and above it.
  HostMatrix factors_;
  /// Where each row came from.
  std::vector<int64_t> origins_;
  bool is_odd_ = false;
  bool is_singular_ = false;
};

struct LqFactors {
  HostMatrix q;
  HostMatrix l;
};

/// Needs no more rows than columns. The signs are those that LAPACK gives.
LqFactors lq_factors(HostMatrix a);

struct Eigensystem {
  /// One in each row, with its first entry of the largest size positive.
  HostMatrix vectors;
  /// One row, ascending.
  HostMatrix values;
};

/// Reads only the lower triangle of `a`, and gives NaN unless that is finite.
Eigensystem symmetric_eigensystem(HostMatrix a);

}  // namespace mx
