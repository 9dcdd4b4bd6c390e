#include "runtime/host_factorize.h"

#include <cmath>

#include "base/error.h"
#include "base/thread_pool.h"
#include "runtime/host_matrix.h"

namespace mx {
namespace {

/// Multiplications that repay waking a thread.
constexpr int64_t kTaskCost = int64_t{1} << 15;

/// One matrix of the batch.
struct Item {
  const Factorize& op;
  const std::vector<const float*>& inputs;
  const std::vector<float*>& outputs;
  int64_t index;

  HostMatrix read(size_t input, int64_t columns) const {
    HostMatrix matrix(op.rows, columns);
    const int64_t size = op.rows * columns;
    convert(inputs[input] + index * size, DType::kFloat32, matrix[0], DType::kFloat64, size);
    return matrix;
  }

  void write(size_t output, const HostMatrix& matrix) const {
    const int64_t size = matrix.rows() * matrix.columns();
    convert(matrix[0], DType::kFloat64, outputs[output] + index * size, DType::kFloat32, size);
  }

  void write(size_t output, double value) const {
    outputs[output][index] = static_cast<float>(value);
  }

  [[noreturn]] void refuse(const char* fault) const {
    fail(ErrorKind::kArgument,
         op.batch == 1 ? "The matrix" : text("Matrix ", index + 1, " of ", op.batch), " is ", fault,
         ".");
  }
};

void cholesky(const Item& item) {
  HostMatrix a = item.read(0, item.op.columns);
  if (!cholesky_in_place(a)) item.refuse("not positive definite");
  item.write(0, a);
}

void solve_triangular(const Item& item) {
  HostMatrix b = item.read(1, item.op.columns);
  solve_lower_in_place(item.read(0, item.op.rows), b);
  item.write(0, b);
}

void inverse(const Item& item) {
  const Elimination elimination(item.read(0, item.op.columns));
  if (elimination.is_singular()) item.refuse("singular, so it has no inverse");
  item.write(0, elimination.inverse());
}

void log_determinant(const Item& item) {
  const Elimination elimination(item.read(0, item.op.columns));
  const double sign = elimination.sign();
  const double log_size = elimination.log_size();
  item.write(0, sign);
  item.write(1, log_size);
  item.write(2, sign * std::exp(log_size));
}

void lq(const Item& item) {
  const LqFactors factors = lq_factors(item.read(0, item.op.columns));
  item.write(0, factors.q);
  item.write(1, factors.l);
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

void factorize_on_host(const Factorize& op, const std::vector<const float*>& inputs,
                       const std::vector<float*>& outputs) {
  const int64_t grain = ceil_div(ceil_div(kTaskCost, op.rows), op.rows * op.columns);
  parallel_for(op.batch, grain, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) factorize({op, inputs, outputs, index});
  });
}

}  // namespace mx
