// Each case multiplies known factors together, and expects them back.

#include <cmath>
#include <limits>

#include "base/text.h"
#include "kernels/cases.h"

namespace mx::test {
namespace {

using Kind = Factorize::Kind;
using Matrix = std::vector<Values>;

/// The operands of one matrix of a batch.
struct Problem {
  std::vector<Matrix> inputs;
  std::vector<Matrix> outputs;
};

template <class Entry>
Matrix matrix_of(size_t rows, size_t columns, Entry entry) {
  Matrix a(rows, Values(columns));
  for (size_t i = 0; i < rows; ++i) {
    for (size_t j = 0; j < columns; ++j) a[i][j] = entry(i, j);
  }
  return a;
}

Matrix transposed(const Matrix& a) {
  return matrix_of(a[0].size(), a.size(), [&](size_t i, size_t j) { return a[j][i]; });
}

Matrix operator*(const Matrix& a, const Matrix& b) {
  return matrix_of(a.size(), b[0].size(), [&](size_t i, size_t j) {
    double sum = 0;
    for (size_t k = 0; k < b.size(); ++k) sum += a[i][k] * b[k][j];
    return sum;
  });
}

Matrix diagonal(const Values& d) {
  return matrix_of(d.size(), d.size(), [&](size_t i, size_t j) { return i == j ? d[i] : 0; });
}

/// With NaN where nothing may be read.
Matrix lower_only(const Matrix& a) {
  return matrix_of(a.size(), a.size(), [&](size_t i, size_t j) {
    return j <= i ? a[i][j] : std::numeric_limits<double>::quiet_NaN();
  });
}

Matrix random_matrix(size_t rows, size_t columns, uint32_t seed) {
  const Values values = noise(static_cast<int64_t>(rows * columns), seed);
  return matrix_of(rows, columns, [&](size_t i, size_t j) { return values[i * columns + j]; });
}

Matrix random_lower(size_t n, uint32_t seed) {
  const Matrix r = random_matrix(n, n, seed);
  return matrix_of(n, n, [&](size_t i, size_t j) {
    return i == j ? 3 + r[i][j] : j < i ? r[i][j] / 2 : 0;
  });
}

/// Near enough to the identity that each row's largest entry is on the diagonal.
Matrix random_rotation(size_t n, uint32_t seed) {
  const Matrix angles = random_matrix(n, n, seed);
  Matrix q = diagonal(Values(n, 1));
  for (size_t i = 0; i < n; ++i) {
    for (size_t j = 0; j < i; ++j) {
      const double angle = 0.7 * angles[i][j] / std::sqrt(static_cast<double>(n));
      const Matrix turned =
          Matrix{{std::cos(angle), std::sin(angle)}, {-std::sin(angle), std::cos(angle)}} *
          Matrix{q[i], q[j]};
      q[i] = turned[0];
      q[j] = turned[1];
    }
  }
  return q;
}

Problem cholesky(size_t n, uint32_t seed) {
  const Matrix l = random_lower(n, seed);
  return {{lower_only(l * transposed(l))}, {l}};
}

Problem solve(size_t n, uint32_t seed) {
  const Matrix l = random_lower(n, seed);
  const Matrix x = random_matrix(n, n + 2, seed + 100);
  return {{lower_only(l), l * x}, {x}};
}

/// A rotation with its rows in reverse, so that elimination must exchange them.
Matrix reversed_rotation(size_t n, uint32_t seed) {
  const Matrix q = random_rotation(n, seed);
  return {q.rbegin(), q.rend()};
}

Problem inverse(size_t n, uint32_t seed) {
  const Matrix q = reversed_rotation(n, seed);
  Values scales = noise(static_cast<int64_t>(n), seed, 0.5, 2);
  const Matrix a = q * diagonal(scales);
  for (double& scale : scales) scale = 1 / scale;
  return {{a}, {diagonal(scales) * transposed(q)}};
}

Problem determinant(size_t n, uint32_t seed) {
  const Matrix l = random_lower(n, seed);
  double size = 1;
  for (size_t i = 0; i < n; ++i) size *= l[i][i];
  const double sign = n / 2 % 2 == 0 ? 1 : -1;
  return {{reversed_rotation(n, seed) * l},
          {Matrix{Values{sign}}, Matrix{Values{std::log(size)}}, Matrix{Values{sign * size}}}};
}

/// A reflection turns each row to the side that it is not on.
Problem lq(size_t n, uint32_t seed) {
  const Matrix l = random_lower(n, seed);
  Matrix q = random_rotation(n + 2, seed);
  q.resize(n);
  const Matrix minus = diagonal(Values(n, -1));
  return {{l * q}, {minus * q, l * minus}};
}

/// The eigenvalues descend along the diagonal, so they must be sorted.
Problem eigen(size_t n, uint32_t seed) {
  const Matrix q = reversed_rotation(n, seed);
  Values values(n);
  for (size_t i = 0; i < n; ++i) values[i] = static_cast<double>(i) - 2;
  return {{lower_only(transposed(q) * diagonal(values) * q)}, {q, Matrix{values}}};
}

void append(const std::vector<Matrix>& matrices, std::vector<Values>& operands) {
  operands.resize(matrices.size());
  for (size_t i = 0; i < matrices.size(); ++i) {
    for (const Values& row : matrices[i]) {
      operands[i].insert(operands[i].end(), row.begin(), row.end());
    }
  }
}

KernelCase factorize_case(Kind kind, Problem (*make)(size_t, uint32_t), int64_t batch, int64_t n) {
  KernelCase c{case_name(text("Factorize ", static_cast<int>(kind)), {batch, n}), {}, {}, {}};
  Factorize op{kind, batch, n, n};
  for (uint32_t i = 0; i < batch; ++i) {
    const Problem problem = make(n, i);
    op.columns = static_cast<int64_t>(problem.inputs.back()[0].size());
    append(problem.inputs, c.inputs);
    append(problem.outputs, c.expected);
  }
  c.spec.primitive = op;
  for (const Values& x : c.inputs) c.spec.inputs.push_back({{static_cast<int64_t>(x.size())}});
  for (const Values& y : c.expected) c.spec.outputs.push_back({{static_cast<int64_t>(y.size())}});
  c.relative = c.absolute = 1e-5;
  return c;
}

}  // namespace

KernelCases factorize_cases() {
  KernelCases cases;
  for (const Shape& size : std::vector<Shape>{{1, 1}, {3, 2}, {2, 7}, {6, 23}}) {
    cases.push_back(factorize_case(Kind::kCholesky, cholesky, size[0], size[1]));
    cases.push_back(factorize_case(Kind::kSolveTriangular, solve, size[0], size[1]));
    cases.push_back(factorize_case(Kind::kInverse, inverse, size[0], size[1]));
    cases.push_back(factorize_case(Kind::kLogDeterminant, determinant, size[0], size[1]));
    cases.push_back(factorize_case(Kind::kLq, lq, size[0], size[1]));
    cases.push_back(factorize_case(Kind::kSymmetricEigen, eigen, size[0], size[1]));
  }
  for (size_t i = 0, count = cases.size(); i < count; ++i)
    cases.push_back(in_type(cases[i], DType::kFloat64));
  return cases;
}

}  // namespace mx::test
