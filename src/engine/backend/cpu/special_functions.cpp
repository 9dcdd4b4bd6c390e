#include "backend/cpu/special_functions.h"

#include <cmath>
#include <limits>

namespace mx::cpu {
namespace {

constexpr double kPi = 3.14159265358979323846;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

bool is_pole(double x) { return x <= 0 && x == std::floor(x); }

/// Pi times the distance to the nearest whole number, which is found before any rounding.
double reduced_angle(double x) { return kPi * (x - std::round(x)); }

double stirling(double x) {
  const double w = 1 / (x * x);
  return (x - 0.5) * std::log(x) - x + 0.5 * std::log(2 * kPi) +
         (1.0 / 12 - w * (1.0 / 360 - w / 1260)) / x;
}

}  // namespace

double gamma_function(double x) {
  if (x > 172) return kInfinity;
  if (x < 0 && is_pole(x)) return kNaN;
  return x < -190 ? 0 : std::tgamma(x);
}

double log_gamma(double x) {
  if (is_pole(x) || std::isinf(x)) return kInfinity;
  if (x > 100) return stirling(x);
  if (x < -100) return std::log(kPi / std::fabs(std::sin(reduced_angle(x)))) - stirling(1 - x);
  return std::log(std::fabs(std::tgamma(x)));
}

double log_gamma_slope(double x) {
  if (is_pole(x)) return kInfinity;
  // Reflect, and then climb to where the asymptotic series is accurate.
  double sum = 0;
  if (x < 0) {
    sum = -kPi / std::tan(reduced_angle(x));
    x = 1 - x;
  }
  while (x < 14) {
    sum -= 1 / x;
    x += 1;
  }
  const double w = 1 / (x * x);
  return sum + std::log(x) - 0.5 / x -
         w * (1.0 / 12 - w * (1.0 / 120 - w * (1.0 / 252 - w * (1.0 / 240 - w / 132))));
}

double inverse_erf(double y) {
  const double size = std::fabs(y);
  if (size == 1) return y * kInfinity;
  if (!(size < 1)) return kNaN;
  // erf(x)^2 is close to 1 - exp(-x^2), and Halley's method triples the digits at each step. Near 1
  // only erfc keeps them.
  double x = std::sqrt(-std::log1p(-size * size));
  for (int step = 0; step < 5; ++step) {
    const double excess = size < 0.5 ? std::erf(x) - size : (1 - size) - std::erfc(x);
    const double newton = excess * std::exp(x * x) * std::sqrt(kPi) / 2;
    x -= newton / (1 + x * newton);
  }
  return std::copysign(x, y);
}

}  // namespace mx::cpu
