#include "backend/cpu/special_functions.h"

#include <cmath>
#include <limits>

namespace mx::cpu {
namespace {

constexpr double kPi = 3.14159265358979323846;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

bool is_pole(double x) { return x <= 0 && x == std::floor(x); }

double stirling(double x) {
  return (x - 0.5) * std::log(x) - x + 0.5 * std::log(2 * kPi) + 1 / (12 * x);
}

}  // namespace

float gamma_function(float x) {
  if (x > 100) return kInfinity;
  if (x < 0 && is_pole(x)) return std::numeric_limits<float>::quiet_NaN();
  if (x < -100) return 0;
  return static_cast<float>(std::tgamma(static_cast<double>(x)));
}

float log_gamma(float x) {
  const double z = x;
  if (is_pole(z) || std::isinf(z)) return kInfinity;
  if (z > 100) return static_cast<float>(stirling(z));
  if (z < -100)
    return static_cast<float>(std::log(kPi / std::fabs(std::sin(kPi * z))) - stirling(1 - z));
  return static_cast<float>(std::log(std::fabs(std::tgamma(z))));
}

float log_gamma_slope(float x) {
  double z = x;
  if (is_pole(z)) return kInfinity;
  // Reflect, and then climb to where the asymptotic series is accurate.
  double sum = 0;
  if (z < 0) {
    sum = -kPi / std::tan(kPi * z);
    z = 1 - z;
  }
  while (z < 10) {
    sum -= 1 / z;
    z += 1;
  }
  const double w = 1 / (z * z);
  return static_cast<float>(sum + std::log(z) - 0.5 / z -
                            w * (1.0 / 12 - w * (1.0 / 120 - w / 252)));
}

float inverse_erf(float y) {
  const double size = std::fabs(y);
  if (size == 1) return y * kInfinity;
  if (!(size < 1)) return std::numeric_limits<float>::quiet_NaN();
  // erf(x)^2 is close to 1 - exp(-x^2), and Halley's method triples the digits at each step.
  double x = std::sqrt(-std::log1p(-size * size));
  for (int step = 0; step < 4; ++step) {
    const double newton = (std::erf(x) - size) * std::exp(x * x) * std::sqrt(kPi) / 2;
    x -= newton / (1 + x * newton);
  }
  return std::copysign(static_cast<float>(x), y);
}

}  // namespace mx::cpu
