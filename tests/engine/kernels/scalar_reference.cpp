#include "kernels/scalar_reference.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace mx::test {
namespace {

using namespace std;

/// MinGW's tgammaf never returns from a large argument, and its tgammal is infinite at some poles.
long double gamma_of(long double x) {
  if (x < 0 && x == floor(x)) return NAN;
  return x > 1000 ? INFINITY : std::tgammal(x);
}

/// By bisection. Near 1 only erfc keeps the digits.
long double erfinv(long double y) {
  const long double size = fabs(y);
  if (!(size <= 1)) return NAN;
  if (size == 1) return y * INFINITY;
  long double low = size / 2;
  long double high = 7 * size;
  for (int step = 0; step < 64; ++step) {
    const long double middle = (low + high) / 2;
    ((size < 0.5 ? erf(middle) < size : erfc(middle) > 1 - size) ? low : high) = middle;
  }
  return copysign(low, y);
}

/// By its series, with an integral for the tail. It needs no reflection above -1000.
long double digamma(long double x) {
  constexpr int kTerms = 4000;
  if (x <= 0 && x == floor(x)) return INFINITY;
  long double sum = 0;
  for (int k = kTerms; k-- > 0;) sum += 1 / (x + k);
  const long double tail = x + kTerms - 0.5;
  return log(tail) + 1 / (24 * tail * tail) - sum;
}

template <class Real>
Real formula_of(Fn fn, Real a, Real b, Real c) {
  const auto choose = [](bool condition, Real x, Real y) { return condition ? x : y; };
  const auto truth = [](bool condition) { return condition ? Real{1} : Real{0}; };
  // These are rounded, so that they underflow where a kernel's do.
  const auto normal_cdf = [](long double x) {
    return static_cast<Real>(erfc(-x / sqrt(2.0L)) / 2);
  };
  const auto normal_density = [](long double x) {
    return static_cast<Real>(exp(-x * x / 2) / sqrt(8 * atan(1.0L)));
  };
  // A local name hides the library's.
  const auto tgamma = gamma_of;
  switch (fn) {
#define MX_CASE(name, formula, ...) \
  case Fn::name:                    \
    return static_cast<Real>(formula);
    MX_SCALAR_FUNCTIONS(MX_CASE)  // NOLINT(bugprone-branch-clone): trunc and fix are synonyms.
#undef MX_CASE
  }
  return NAN;
}

/// It holds any sum or product of two int64.
__extension__ using Wide = __int128;

int64_t power_of(Wide base, Wide exponent) {
  if (exponent < 0) return base == 0 ? 0 : power_of(1 / base, -exponent);
  if (exponent == 0) return 1;
  const Wide half = power_of(base, exponent / 2);
  return static_cast<int64_t>(static_cast<int64_t>(half * half) * (exponent % 2 == 1 ? base : 1));
}

Wide exact_result(Fn fn, Wide a, Wide b, Wide c) {
  const auto sign = [](Wide x) { return static_cast<float>(std::clamp<Wide>(x, -1, 1)); };
  if (is_comparison(fn)) return static_cast<int>(evaluate(fn, sign(a - b), 0, 0));
  // clang-format off
  switch (fn) {
    case Fn::identity: case Fn::round: case Fn::rint: case Fn::ceil: case Fn::floor:
    case Fn::trunc: case Fn::fix:
      return a;
    case Fn::sign: case Fn::is_nan: case Fn::logical_not: case Fn::logical_and:
    case Fn::logical_or: case Fn::logical_xor:
      return static_cast<int>(evaluate(fn, sign(a), sign(b), 0));
    case Fn::negative: return -a;
    case Fn::abs: return std::max(a, -a);
    case Fn::square: return a * a;
    case Fn::relu: return std::max<Wide>(a, 0);
    case Fn::add: return a + b;
    case Fn::subtract: return a - b;
    case Fn::multiply: return a * b;
    case Fn::divide: return b == 0 ? 0 : a / b;
    case Fn::mod: return b == 0 ? 0 : (a % b + b) % b;
    case Fn::power: return power_of(a, b);
    case Fn::maximum: return std::max(a, b);
    case Fn::minimum: return std::min(a, b);
    case Fn::multiply_add: return a * b + c;
    case Fn::where: return a == 0 ? c : b;
    case Fn::clip: return a > c ? c : std::max(a, b);
    default: throw std::logic_error(std::string("No integer reference for ") + describe(fn).name);
  }
  // clang-format on
}

}  // namespace

float evaluate(Fn fn, float a, float b, float c) { return formula_of(fn, a, b, c); }

double evaluate_float64(Fn fn, double a, double b, double c) {
  return static_cast<double>(formula_of<long double>(fn, a, b, c));
}

int64_t evaluate_int64(Fn fn, int64_t a, int64_t b, int64_t c) {
  return static_cast<int64_t>(exact_result(fn, a, b, c));
}

}  // namespace mx::test
