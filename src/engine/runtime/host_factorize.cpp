#include "runtime/host_factorize.h"

#include <algorithm>
#include <cfloat>
#include <climits>
#include <cmath>

#include "base/error.h"
#include "base/host.h"
#include "build_config.h"
#include "runtime/host_matrix.h"
#include "runtime/openblas.h"

namespace mx {

#ifdef MXNET_WITHOUT_LAPACK

void factorize_on_host(const Factorize& /*op*/, DType /*dtype*/,
                       const std::vector<const void*>& /*inputs*/,
                       const std::vector<void*>& /*outputs*/) {
  fail(ErrorKind::kUnsupported,
       "The library was built without LAPACK, which factorises matrices. Install it "
       "(libopenblas-dev or liblapack-dev on Debian and Ubuntu), and build again.");
}

#else

namespace {

/// One matrix of the batch.
struct Item {
  const Factorize& op;
  DType dtype;
  const std::vector<const void*>& inputs;
  const std::vector<void*>& outputs;
  int64_t index;

  double epsilon() const { return dtype == DType::kFloat64 ? DBL_EPSILON : FLT_EPSILON; }

  /// The transpose of an input that has these `columns`.
  HostMatrix read(size_t input, int64_t columns) const {
    HostMatrix matrix(static_cast<int>(columns), static_cast<int>(op.rows));
    const int64_t size = op.rows * columns;
    convert(static_cast<const char*>(inputs[input]) + index * size * size_of(dtype), dtype,
            matrix.values().data(), DType::kFloat64, size);
    return matrix;
  }

  void write(size_t output, const double* values, int64_t size) const {
    convert(values, DType::kFloat64,
            static_cast<char*>(outputs[output]) + index * size * size_of(dtype), dtype, size);
  }

  void write(size_t output, const HostMatrix& matrix) const {
    write(output, matrix.values().data(), static_cast<int64_t>(matrix.values().size()));
  }

  void write(size_t output, double value) const { write(output, &value, 1); }

  [[noreturn]] void refuse(const std::string& fault) const {
    fail(ErrorKind::kArgument,
         op.batch == 1 ? "The matrix" : text("Matrix ", index + 1, " of ", op.batch), " is ", fault,
         ".");
  }
};

void cholesky(const Item& item) {
  HostMatrix a = item.read(0, item.op.columns);
  if (!cholesky_in_place(a, item.epsilon())) item.refuse("not positive definite");
  item.write(0, a);
}

void solve_triangular(const Item& item) {
  HostMatrix b = item.read(1, item.op.columns);
  if (!solve_upper_in_place(item.read(0, item.op.rows), b)) {
    item.refuse("singular: its triangle has a zero on the diagonal");
  }
  item.write(0, b);
}

void inverse(const Item& item) {
  const std::optional<HostMatrix> result =
      checked_inverse(item.read(0, item.op.columns), item.epsilon());
  if (!result)
    item.refuse(
        text("singular to the precision of ", name_of(item.dtype), ", so it has no inverse"));
  item.write(0, *result);
}

void log_determinant(const Item& item) {
  const LuFactors factors(item.read(0, item.op.columns));
  const double sign = factors.sign();
  const double log_size = factors.log_size();
  item.write(0, sign);
  item.write(1, log_size);
  item.write(2, sign * std::exp(log_size));
  if (item.outputs.size() < 4) return;
  const int n = static_cast<int>(item.op.rows);
  item.write(3, factors.is_singular() ? HostMatrix(n, n) : factors.inverse());
}

void lq(const Item& item) {
  const QrFactors factors = qr_factors(item.read(0, item.op.columns));
  item.write(0, factors.q);
  item.write(1, factors.r);
}

void symmetric_eigen(const Item& item) {
  const Eigensystem system = symmetric_eigensystem(item.read(0, item.op.columns));
  item.write(0, system.vectors);
  item.write(1, system.values);
}

void factorize(const Item& item) {
  switch (item.op.kind) {
    case Factorize::Kind::kCholesky:
      return cholesky(item);
    case Factorize::Kind::kSolveTriangular:
      return solve_triangular(item);
    case Factorize::Kind::kInverse:
      return inverse(item);
    case Factorize::Kind::kLogDeterminant:
      return log_determinant(item);
    case Factorize::Kind::kLq:
      return lq(item);
    case Factorize::Kind::kSymmetricEigen:
      return symmetric_eigen(item);
  }
}

}  // namespace

void factorize_on_host(const Factorize& op, DType dtype, const std::vector<const void*>& inputs,
                       const std::vector<void*>& outputs) {
  if (std::max(op.rows, op.columns) > INT_MAX) {
    fail(ErrorKind::kShape, "A matrix to factorise can have at most ", INT_MAX,
         " rows or columns.");
  }
  // What a call to LAPACK costs whatever the size, in multiplications.
  constexpr double kCallCost = 2000;
  constexpr double kLargeCost = 1 << 27;
  const double cost =
      kCallCost + static_cast<double>(op.rows) * static_cast<double>(op.rows * op.columns);
  const auto work_on = [&](int64_t index) { factorize({op, dtype, inputs, outputs, index}); };
  openblas::require_room_for_buffer();
  openblas::run_single_threaded([&] {
    if (cost < kLargeCost) return run_interruptibly(op.batch, cost, work_on);
    // Only this thread can be interrupted, so it takes each large matrix and shares out its blocks.
    for (int64_t index = 0; index < op.batch; ++index) {
      if (index > 0) host::check_interrupt();
      work_on(index);
    }
  });
}

#endif

}  // namespace mx
