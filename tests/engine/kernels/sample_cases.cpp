// The methods of runtime/rejection.h as their papers state them, in double precision. The R tests
// check the distributions.

#include <cmath>
#include <limits>

#include "base/random.h"
#include "kernels/cases.h"

namespace mx::test {
namespace {

constexpr uint32_t kStream = 3;

class Attempts {
 public:
  explicit Attempts(uint32_t element) : element_(element) {}

  Values next() {
    const RandomKey key = {12345, 0xFFFFFFF9, 77, 1 + (attempt_++ << 24)};
    Values u;
    for (const uint32_t word : philox(key, kStream, element_)) {
      u.push_back(((word >> 9) + 0.5) * 0x1p-23);
    }
    return u;
  }

 private:
  uint32_t element_;
  uint32_t attempt_ = 0;
};

double gamma_draw(Attempts attempts, double shape) {
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  for (;;) {
    const Values u = attempts.next();
    const double x = std::sqrt(-2 * std::log(u[0])) * std::cos(2 * std::acos(-1.0) * u[1]);
    const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(u[2]) < x * x / 2 + d - d * v + d * std::log(v)) {
      return d * v * (shape < 1 ? std::pow(u[3], 1 / shape) : 1);
    }
  }
}

double log_mass(double count, double mean) {
  return (count == 0 ? 0 : count * std::log(mean)) - mean - std::lgamma(count + 1);
}

double poisson_draw(Attempts attempts, double mean) {
  if (mean < 10) {
    double rest = attempts.next()[0];
    for (int count = 0;; ++count) {
      rest -= std::exp(log_mass(count, mean));
      if (rest < 0) return count;
    }
  }
  const double b = 0.931 + 2.53 * std::sqrt(mean);
  const double a = -0.059 + 0.02483 * b;
  // The paper's quick acceptance only saves work, so leaving it out checks that too.
  for (;;) {
    const Values u = attempts.next();
    const double edge = 0.5 - std::fabs(u[0] - 0.5);
    const double count = std::floor((2 * a / edge + b) * (u[0] - 0.5) + mean + 0.43);
    const double hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b);
    if (count >= 0 && std::log(u[1] * hat) <= log_mass(count, mean)) return count;
  }
}

KernelCase sample_case(Sample::Kind kind, const std::string& name, const Values& parameters) {
  const bool is_gamma = kind == Sample::Kind::kGamma;
  Values y;
  for (const double parameter : parameters) {
    const Attempts attempts(static_cast<uint32_t>(y.size()));
    if (parameter < 0 || !std::isfinite(parameter)) {
      y.push_back(std::numeric_limits<double>::quiet_NaN());
    } else {
      y.push_back(is_gamma ? gamma_draw(attempts, parameter) : poisson_draw(attempts, parameter));
    }
  }
  const TensorType type{{static_cast<int64_t>(y.size())}};
  return {case_name((is_gamma ? "Gamma, " : "Poisson, ") + name, type.shape),
          {Sample{kind, kStream}, {{{4}, DType::kInt32}, type}, {type}},
          {{12345, -7, 77, 1}, parameters},
          {y},
          is_gamma ? 1e-4 : 1e-5,
          1e-6};
}

}  // namespace

KernelCases sample_cases() {
  using Limits = std::numeric_limits<double>;
  KernelCases cases;
  for (const Sample::Kind kind : {Sample::Kind::kGamma, Sample::Kind::kPoisson}) {
    cases.push_back(
        sample_case(kind, "edges", {0, 1, 10, -1, Limits::quiet_NaN(), Limits::infinity()}));
    cases.push_back(sample_case(kind, "small", noise(301, 1, 0.02, 2)));
    cases.push_back(sample_case(kind, "middling", noise(1003, 2, 2, 60)));
    cases.push_back(sample_case(kind, "large", noise(301, 3, 1e6, 1e7)));
  }
  return cases;
}

}  // namespace mx::test
