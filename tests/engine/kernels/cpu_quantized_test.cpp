#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "kernels/cases.h"
#include "kernels/scalar_reference.h"

namespace mx::test {
namespace {

MatMul quantized(int64_t m, int64_t n, int64_t k, bool transpose_b, Epilogue epilogue = {}) {
  return {1, m, n, k, false, transpose_b, epilogue, true};
}

double& weight(const MatMul& op, Values& b, int64_t row, int64_t column) {
  return b[op.transpose_b ? column * op.k + row : row * op.n + column];
}

/// Operands whose rows and columns span exactly the levels of a scale that is a power of two. With
/// `blur`, their other numbers are up to that far from a level, and must be rounded back to it.
KernelCase level_case(const MatMul& op, double blur = 0) {
  const auto levels = [](int64_t count, uint32_t seed, double low, double high) {
    Values values = noise(count, seed, low, high);
    for (double& value : values) value = std::round(value);
    return values;
  };
  Values a = levels(op.m * op.k, 0, 1, 254);
  Values b = levels(op.k * op.n, 1, -126, 126);
  Values given_a = noise(op.m * op.k, 2, -blur, blur);
  Values given_b = noise(op.k * op.n, 3, -blur, blur);
  for (int64_t i = 0; i < op.m; ++i) {
    a[i * op.k] = given_a[i * op.k] = given_a[(i + 1) * op.k - 1] = 0;
    a[(i + 1) * op.k - 1] = 255;
    // Rows that are all positive, all negative, and in between.
    const auto zero = static_cast<double>(i * 51 % 306);
    const double scale = std::ldexp(1, static_cast<int>(i % 3) - 9);
    for (int64_t at = i * op.k; at < (i + 1) * op.k; ++at) {
      a[at] = (a[at] - zero) * scale;
      given_a[at] = a[at] + given_a[at] * scale;
    }
  }
  for (int64_t j = 0; j < op.n; ++j) {
    weight(op, b, j % op.k, j) = j % 2 == 0 ? 127 : -127;
    weight(op, given_b, j % op.k, j) = 0;
    const double scale = std::ldexp(1, static_cast<int>(j % 4) - 10);
    for (int64_t i = 0; i < op.k; ++i) {
      weight(op, b, i, j) *= scale;
      weight(op, given_b, i, j) = weight(op, b, i, j) + weight(op, given_b, i, j) * scale;
    }
  }
  KernelCase c{case_name("Quantized MatMul", {op.m, op.n, op.k}),
               {op, {{{op.m * op.k}}, {{op.k * op.n}}}, {{{op.m * op.n}}}},
               {given_a, given_b},
               {Values(op.m * op.n)}};
  Values& y = c.expected[0];
  for (int64_t at = 0; at < op.m * op.n; ++at) {
    for (int64_t i = 0; i < op.k; ++i)
      y[at] += a[at / op.n * op.k + i] * weight(op, b, i, at % op.n);
  }
  const auto add_term = [&](int64_t count) {
    c.spec.inputs.push_back({{count}});
    c.inputs.push_back(noise(count, 4));
    for (size_t at = 0; at < y.size(); ++at) y[at] += c.inputs.back()[at % count];
    c.relative = c.absolute = 1e-6;
  };
  if (op.epilogue.bias) add_term(op.n);
  if (op.epilogue.residual) add_term(op.m * op.n);
  for (double& value : y) value = evaluate(op.epilogue.activation, static_cast<float>(value), 0, 0);
  if (op.epilogue.activation == Fn::gelu) c.absolute = 2.1e-4;
  return c;
}

TEST(CpuQuantized, RoundsToTheNearestLevelsAndSumsExactly) {
  KernelCases cases;
  for (const bool transpose_b : {false, true}) {
    for (const Shape& s :
         {Shape{1, 1, 2}, {5, 64, 64}, {11, 65, 67}, {2, 700, 1030}, {403, 70, 129}}) {
      cases.push_back(level_case(quantized(s[0], s[1], s[2], transpose_b), 0.45));
    }
  }
  check_cpu_kernels(cases);
}

TEST(CpuQuantized, Epilogue) {
  KernelCases cases;
  for (const Epilogue epilogue : {Epilogue{true, Fn::identity},
                                  {true, Fn::relu},
                                  {true, Fn::tanh},
                                  {true, Fn::sigmoid},
                                  {true, Fn::gelu, true},
                                  {false, Fn::relu, true}}) {
    cases.push_back(level_case(quantized(205, 83, 70, true, epilogue)));
  }
  check_cpu_kernels(cases);
}

TEST(CpuQuantized, TheLargestSumsNeitherSaturateNorWrap) {
  constexpr int64_t kDepth = MatMul::kMaxQuantizedDepth;
  const auto both_signs = [](double value) {
    Values values(2 * kDepth, value);
    std::fill(values.begin() + kDepth, values.end(), -value);
    return values;
  };
  constexpr double kSum = 255.0 * 127 * kDepth;
  check_cpu_kernels({{"Largest sums",
                      {quantized(2, 2, kDepth, true), {{{2 * kDepth}}, {{2 * kDepth}}}, {{{4}}}},
                      {both_signs(255), both_signs(127)},
                      {{kSum, -kSum, -kSum, kSum}}}});
}

TEST(CpuQuantized, WhatIsNotFiniteGivesNaNInItsOwnRowOrColumn) {
  const MatMul op = quantized(8, 70, 67, true, {false, Fn::relu});
  KernelCase c = level_case(op);
  Values& y = c.expected[0];
  // Row and column 0 are zeros, whose scale is 0.
  std::fill_n(c.inputs[0].begin(), op.k, 0);
  std::fill_n(c.inputs[1].begin(), op.k, 0);
  std::fill_n(y.begin(), op.n, 0);
  for (int64_t i = 0; i < op.m; ++i) y[i * op.n] = 0;
  int64_t line = 0;
  for (const double flaw : {NAN, INFINITY, -INFINITY}) {
    line += 2;
    c.inputs[0][line * op.k + line * 11] = c.inputs[1][line * op.k + line * 11] = flaw;
    std::fill_n(y.begin() + line * op.n, op.n, NAN);
    for (int64_t i = 0; i < op.m; ++i) y[i * op.n + line] = NAN;
  }
  check_cpu_kernels({c});
}

}  // namespace
}  // namespace mx::test
