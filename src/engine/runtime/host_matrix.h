#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/function_ref.h"

// Dense linear algebra on the host, by LAPACK in double precision. Nothing can interrupt a call to
// LAPACK, so a large matrix goes to it a block of columns at a time.

namespace mx {

/// Column-major, as in LAPACK and R. It is the transpose of the engine's matrix in the same memory.
class HostMatrix {
 public:
  /// Zeros.
  HostMatrix(int rows, int columns)
      : rows_(rows), columns_(columns), values_(static_cast<size_t>(rows) * columns) {}
  /// The first columns of the identity.
  static HostMatrix identity(int rows, int columns);
  static HostMatrix not_a_number(int rows, int columns);

  int rows() const { return rows_; }
  int columns() const { return columns_; }
  double& operator()(int row, int column) { return values_[row + int64_t{column} * rows_]; }
  const double& operator()(int row, int column) const {
    return values_[row + int64_t{column} * rows_];
  }
  std::vector<double>& values() { return values_; }
  const std::vector<double>& values() const { return values_; }

  bool is_finite() const;
  void clear_below_diagonal();

 private:
  int rows_;
  int columns_;
  std::vector<double> values_;
};

/// Calls body(0) to body(count - 1), each of about `cost` multiplications, on as many threads as
/// may call LAPACK. It checks for an interrupt several times a second, if the cost allows.
void run_interruptibly(int64_t count, double cost, FunctionRef<void(int64_t)> body);

/// The side of a block. It does not depend on the number of threads, so neither do the results.
constexpr int kBlockSide = 128;

/// The same for body(first, size) over the blocks of [begin, end), at `cost` for each position.
void for_each_block(int begin, int end, double cost, FunctionRef<void(int, int)> body);

/// Replaces `a` with the upper triangular u with u' u = a, reading only its upper triangle. False
/// if it is not positive definite, or is so only by the rounding of its entries. `epsilon` is that
/// of the type that they came in.
bool cholesky_in_place(HostMatrix& a, double epsilon);

/// Replaces `b` with the x with x u = b, reading only the upper triangle of `u`. False if that has
/// a zero on its diagonal.
bool solve_upper_in_place(const HostMatrix& u, HostMatrix& b);

/// The LU decomposition with row exchanges.
class LuFactors {
 public:
  explicit LuFactors(HostMatrix a);

  /// Whether a pivot was zero, or nothing but the rounding error of the elimination.
  bool is_singular() const { return is_singular_; }
  /// The determinant is sign() * exp(log_size()).
  double sign() const;
  double log_size() const;
  /// Not for a singular matrix.
  HostMatrix inverse() const;

 private:
  bool has_no_pivot(int k) const;

  /// The multipliers below the diagonal, and what they leave on and above it.
  HostMatrix factors_;
  /// The row that each row was exchanged with, counted from 1.
  std::vector<int> pivots_;
  bool is_singular_ = false;
};

/// Nothing if `a` is singular, or so nearly that rounding its entries by `epsilon` may have hidden
/// it. NaN unless `a` is finite.
std::optional<HostMatrix> checked_inverse(const HostMatrix& a, double epsilon);

struct QrFactors {
  HostMatrix q;
  HostMatrix r;
};

/// Needs no more columns than rows, and gives NaN unless `a` is finite.
QrFactors qr_factors(HostMatrix a);

struct Eigensystem {
  /// One in each column, with its first entry of the largest size positive.
  HostMatrix vectors;
  /// One column, ascending.
  HostMatrix values;
};

/// Reads only the upper triangle of `a`, and gives NaN unless that is finite.
Eigensystem symmetric_eigensystem(HostMatrix a);

}  // namespace mx
