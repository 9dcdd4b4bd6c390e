// What the CPU promises of float64 beyond the cases that all devices share.

#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>
#include <cstring>

#include "backend/backends.h"
#include "base/thread_pool.h"
#include "kernels/cases.h"
#include "runtime/device.h"

namespace mx::test {
namespace {

TensorType doubles(size_t size) { return {{static_cast<int64_t>(size)}, DType::kFloat64}; }

/// Each operand is an allocation of its exact size, so that ASan sees a read past its end.
Values run(const Primitive& op, std::vector<Values> inputs, size_t size) {
  KernelSpec spec{op, {}, {doubles(size)}};
  std::vector<Address> from;
  for (Values& input : inputs) {
    spec.inputs.push_back(doubles(input.size()));
    from.push_back({input.data()});
  }
  Device& device = device_for(Context{});
  const std::unique_ptr<Kernel> kernel = device.prepare(spec);
  const NDArray workspace =
      NDArray::empty({static_cast<int64_t>(kernel->workspace_bytes())}, Context{}, DType::kUint8);
  Values result(size);
  const Address to{result.data()};
  device.execute([&] { kernel->run({from.data(), &to, workspace.address()}); });
  return result;
}

Values of_each(Fn fn, const Values& x) {
  return run(Map{{}, {{fn, {0}, DType::kFloat64}}, {1}}, {x}, x.size());
}

class CpuFloat64 : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    set_instruction_set(GetParam());
    set_thread_count(3);
  }
  void TearDown() override {
    set_instruction_set(usual_isa_);
    set_thread_count(usual_threads_);
  }

 private:
  std::string usual_isa_ = instruction_set();
  int usual_threads_ = thread_count();
};

INSTANTIATE_TEST_SUITE_P(On, CpuFloat64, testing::ValuesIn(instruction_sets()),
                         [](const auto& isa) { return isa.param; });

/// The edges of each function, the ranges where it changes method, and every exponent.
Values arguments() {
  Values sizes = {0,      DBL_TRUE_MIN, DBL_MIN,    DBL_MAX,       HUGE_VAL, NAN,    1,
                  0.5,    1 - 0x1p-53,  0x1p-54,    709.78,        709.79,   745.13, 745.14,
                  0x1p52, 0x1p52 - 0.5, 0x1p52 + 1, 0.5 - 0x1p-54, 2.5};
  for (const double limit : {1e-15, 0.1, 1.2, 4.0, 45.0, 750.0}) {
    for (const double size : fine_noise(3000, sizes.size(), 0, limit)) sizes.push_back(size);
  }
  int power = -1074;
  for (const double fraction : fine_noise(2097, 1, 1, 2)) {
    sizes.push_back(std::ldexp(fraction, power));
    sizes.push_back(1 + std::ldexp(fraction - 1.5, -(std::abs(power++) % 52)));
  }
  Values values = sizes;
  for (const double size : sizes) values.push_back(-size);
  return values;
}

void expect_within(double ulps, Fn fn, long double (*exact)(long double), const Values& x) {
  // Where long double is just double, the reference has an error of its own.
  if (LDBL_MANT_DIG == DBL_MANT_DIG && ulps > 0) ulps += 2;
  const Values y = of_each(fn, x);
  for (size_t i = 0; i < x.size(); ++i) {
    const long double wanted = exact(x[i]);
    const auto rounded = static_cast<double>(wanted);
    if (std::isnan(rounded) && std::isnan(y[i])) continue;
    const double ulp = std::ldexp(DBL_EPSILON, std::max(std::ilogb(rounded), DBL_MIN_EXP - 1));
    const bool is_close = y[i] == rounded ||
                          (std::isfinite(rounded) && std::fabs(y[i] - wanted) <= ulps * 1.0L * ulp);
    if (is_close && std::signbit(y[i]) == std::signbit(rounded)) continue;
    FAIL() << describe(fn).name << " of " << x[i] << " is " << y[i] << ", not " << rounded
           << ": off by " << (y[i] - wanted) / ulp << " ulp";
  }
}

TEST_P(CpuFloat64, FunctionsAreAccurate) {
  const Values x = arguments();
  expect_within(1.1, Fn::exp, expl, x);
  expect_within(1.5, Fn::expm1, expm1l, x);
  expect_within(1, Fn::log, logl, x);
  expect_within(1, Fn::log1p, log1pl, x);
  expect_within(2.5, Fn::tanh, tanhl, x);
  expect_within(0.501, Fn::sqrt, sqrtl, x);
  // As in R's plogis(), the result is 0 once exp(-x) overflows.
  const auto sigmoid = [](long double a) { return -a > logl(DBL_MAX) ? 0 : 1 / (1 + expl(-a)); };
  expect_within(2.5, Fn::sigmoid, sigmoid, x);
  expect_within(0, Fn::floor, floorl, x);
  expect_within(0, Fn::ceil, ceill, x);
  expect_within(0, Fn::trunc, truncl, x);
  expect_within(0, Fn::round, roundl, x);
}

TEST_P(CpuFloat64, FunctionsKeepThePayloadOfNaN) {
  constexpr uint64_t kMissingInR = 0x7FF80000000007A2;
  Values x(1);
  std::memcpy(x.data(), &kMissingInR, sizeof kMissingInR);
  for (const Fn fn : {Fn::exp, Fn::expm1, Fn::log, Fn::log1p, Fn::tanh, Fn::sigmoid, Fn::floor}) {
    uint64_t bits = 0;
    std::memcpy(&bits, of_each(fn, x).data(), sizeof bits);
    EXPECT_EQ(bits << 1, kMissingInR << 1) << describe(fn).name;
  }
}

TEST_P(CpuFloat64, EveryThreadKeepsDenormals) {
  constexpr int64_t kLength = 300000;
  const Values tiny(kLength, DBL_TRUE_MIN);
  const Values total = {kLength * DBL_TRUE_MIN};
  EXPECT_EQ(run(Reduce{Reduce::Kind::kSum, {1, kLength, 1}}, {tiny}, 1), total);
  EXPECT_EQ(run(MatMul{1, 1, 1, kLength, false, false, {}}, {tiny, Values(kLength, 1)}, 1), total);
}

TEST_P(CpuFloat64, Float32StepsStillFlushDenormals) {
  const Map map = {
      {}, {{Fn::log, {0}, DType::kFloat32}, {Fn::identity, {1}, DType::kFloat64}}, {2}};
  EXPECT_EQ(run(map, {{1e-40}}, 1), Values{-HUGE_VAL});
}

TEST_P(CpuFloat64, SumsSurviveCancellation) {
  for (const Axis& axis :
       {Axis{5, 3, 1}, Axis{3, 51, 1}, Axis{3, 60003, 1}, Axis{2, 9003, 5}, Axis{2, 21, 1030}}) {
    // Each series is 2^60, then ones, and then -2^60.
    Values x(axis.outer * axis.length * axis.inner, 1);
    for (int64_t i = 0; i < axis.outer * axis.inner; ++i) {
      const int64_t first = i / axis.inner * axis.length * axis.inner + i % axis.inner;
      x[first] = 0x1p60;
      x[first + (axis.length - 1) * axis.inner] = -0x1p60;
    }
    Values wanted(axis.outer * axis.inner, static_cast<double>(axis.length - 2));
    x[0] = wanted[0] = HUGE_VAL;
    EXPECT_EQ(run(Reduce{Reduce::Kind::kSum, axis}, {x}, wanted.size()), wanted);
  }
}

TEST_P(CpuFloat64, ResultsDoNotDependOnThreads) {
  const auto check = [](const Primitive& op, const std::vector<Values>& inputs, int64_t size) {
    set_thread_count(1);
    const Values alone = run(op, inputs, size);
    set_thread_count(3);
    EXPECT_TRUE(run(op, inputs, size) == alone);
  };
  for (const Shape& s : std::vector<Shape>{{1, 9, 20001}, {20001, 3, 9}, {11, 13, 9001}}) {
    const std::vector<Values> inputs = {fine_noise(s[0] * s[2], 0), fine_noise(s[1] * s[2], 1)};
    for (int flips = 0; flips < 4; ++flips) {
      check(MatMul{1, s[0], s[1], s[2], flips / 2 == 1, flips % 2 == 1, {}}, inputs, s[0] * s[1]);
    }
  }
  check(Reduce{Reduce::Kind::kSum, {1, 40001, 3}}, {fine_noise(120003, 2)}, 3);
}

}  // namespace
}  // namespace mx::test
