#include "kernels/scalar_reference.h"

#include <cmath>

namespace mx::test {
namespace {

using namespace std;

float choose(bool condition, float x, float y) { return condition ? x : y; }
float truth(bool condition) { return condition ? 1.0f : 0.0f; }

/// MinGW's tgammaf never returns from a large argument, and its tgammal is infinite at some poles.
float gamma_of(float x) {
  if (x < 0 && x == floor(x)) return NAN;
  return x > 1000 ? INFINITY : static_cast<float>(std::tgammal(x));
}

/// By bisection.
float erfinv(double y) {
  if (!(fabs(y) <= 1)) return NAN;
  if (fabs(y) == 1) return static_cast<float>(y * INFINITY);
  double low = -6;
  double high = 6;
  for (int step = 0; step < 60; ++step) {
    const double middle = (low + high) / 2;
    (erf(middle) < y ? low : high) = middle;
  }
  return static_cast<float>(low);
}

/// By a central difference, with a step that is small beside the distance to a pole.
float digamma(double x) {
  if (x == INFINITY || (x <= 0 && x == floor(x))) return INFINITY;
  const double step = 1e-5 * (x > 0 ? x : fabs(x - round(x)));
  return static_cast<float>((lgamma(x + step) - lgamma(x - step)) / (2 * step));
}

}  // namespace

float evaluate(Fn fn, float a, float b, float c) {
  // A local name hides the library's.
  const auto tgamma = gamma_of;
  switch (fn) {
#define MX_CASE(name, formula, ...) \
  case Fn::name:                    \
    return (formula);
    MX_SCALAR_FUNCTIONS(MX_CASE)  // NOLINT(bugprone-branch-clone): trunc and fix are synonyms.
#undef MX_CASE
  }
  return NAN;
}

}  // namespace mx::test
