#include "backend/cpu/typed/formulas.h"

#include <cmath>

#include "backend/cpu/special_functions.h"
#include "base/error.h"

namespace mx::cpu {
namespace {

// The vocabulary of the scalar table.

// NOLINTBEGIN(misc-unused-using-decls): the formulas use them.
using std::acos, std::acosh, std::asin, std::asinh, std::atan, std::atanh, std::cbrt, std::ceil,
    std::cos, std::cosh, std::erf, std::erfc, std::exp, std::expm1, std::fabs, std::floor,
    std::fmod, std::hypot, std::log, std::log10, std::log1p, std::log2, std::pow, std::round,
    std::sin, std::sinh, std::sqrt, std::tan, std::tanh, std::trunc;
// NOLINTEND(misc-unused-using-decls)

struct RealFormulas {
  static double choose(bool condition, double x, double y) { return condition ? x : y; }
  static double truth(bool condition) { return condition ? 1 : 0; }
  static double tgamma(double x) { return gamma_function(x); }
  static double lgamma(double x) { return log_gamma(x); }
  static double digamma(double x) { return log_gamma_slope(x); }
  static double erfinv(double x) { return inverse_erf(x); }
  static double normal_cdf(double x) { return 0.5 * std::erfc(x * -0.7071067811865476); }
  static double normal_density(double x) { return 0.3989422804014327 * exp(x * x * -0.5); }

#define MX_FORMULA(name, formula, ...)                                                      \
  static double of_##name(double a, [[maybe_unused]] double b, [[maybe_unused]] double c) { \
    return (formula);                                                                       \
  }
  MX_SCALAR_FUNCTIONS(MX_FORMULA)
#undef MX_FORMULA
};

struct IntegerFormulas {
  static uint64_t bits(int64_t x) { return static_cast<uint64_t>(x); }

  static uint64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    uint64_t result = 1;
    uint64_t factor = bits(base);
    for (uint64_t rest = bits(exponent); rest != 0; rest >>= 1, factor *= factor) {
      if ((rest & 1U) != 0) result *= factor;
    }
    return result;
  }

#define MX_FORMULA(name, formula)                                                  \
  static int64_t of_##name([[maybe_unused]] int64_t a, [[maybe_unused]] int64_t b, \
                           [[maybe_unused]] int64_t c) {                           \
    return static_cast<int64_t>(formula);                                          \
  }
  MX_INTEGER_FUNCTIONS(MX_FORMULA)
#undef MX_FORMULA
};

template <class T, T (*kFormula)(T, T, T)>
void apply(void* y, const void* a, const void* b, const void* c, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<T*>(y)[i] = kFormula(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i],
                                     static_cast<const T*>(c)[i]);
  }
}

}  // namespace

TypedLoop typed_loop(Fn fn, DType dtype) {
#define MX_LOOP(name, ...) apply<double, RealFormulas::of_##name>,
  static constexpr TypedLoop kRealLoops[] = {MX_SCALAR_FUNCTIONS(MX_LOOP)};
#undef MX_LOOP
  if (dtype == DType::kFloat64) return kRealLoops[static_cast<size_t>(fn)];

#define MX_LOOP(name, ...) {Fn::name, apply<int64_t, IntegerFormulas::of_##name>},
  static constexpr std::pair<Fn, TypedLoop> kIntegerLoops[] = {MX_INTEGER_FUNCTIONS(MX_LOOP)};
#undef MX_LOOP
  for (const auto& [row, loop] : kIntegerLoops) {
    if (row == fn && dtype == DType::kInt64) return loop;
  }
  fail(ErrorKind::kInternal, "There is no ", name_of(dtype), " formula for ", describe(fn).name,
       ".");
}

}  // namespace mx::cpu
