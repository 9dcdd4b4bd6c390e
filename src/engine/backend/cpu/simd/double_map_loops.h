#pragma once

#include "backend/cpu/simd/double_math.h"

namespace mx::cpu::MX_ISA::doubles {

// The rest of the vocabulary of the scalar table.

MX_INLINE Vec as_vector(Vec x) { return x; }
MX_INLINE Vec as_vector(double x) { return broadcast(x); }

template <class X, class Y>
MX_INLINE Vec choose(Mask condition, X x, Y y) {
#if MX_VECTOR_BITS == 128
  // SSE2 cannot compare 64-bit integers, as ?: would do with a mask that joins two comparisons.
  const auto bits = reinterpret_cast<Words>(condition);
  return from_bits((bits & bits_of(as_vector(x))) | (~bits & bits_of(as_vector(y))));
#else
  return condition ? as_vector(x) : as_vector(y);
#endif
}

MX_INLINE Vec truth(Mask condition) { return choose(condition, 1.0, 0.0); }

// One copy serves all the functions, which saves compile time and costs little beside them.
__attribute__((noinline)) inline Vec by_lane(double (*function)(double), Vec a) {
  double lanes[kLanes];
  store(lanes, a);
  for (double& lane : lanes) lane = function(lane);
  return load(lanes);
}

__attribute__((noinline)) inline Vec by_lane(double (*function)(double, double), Vec a, Vec b) {
  double lanes[2 * kLanes];
  store(lanes, a);
  store(lanes + kLanes, b);
  for (int i = 0; i < kLanes; ++i) lanes[i] = function(lanes[i], lanes[kLanes + i]);
  return load(lanes);
}

#define MX_BY_LANE(name, function) \
  MX_INLINE Vec name(Vec a) { return by_lane(function, a); }
MX_BY_LANE(cbrt, ::cbrt)
MX_BY_LANE(log10, ::log10)
MX_BY_LANE(log2, ::log2)
MX_BY_LANE(sin, ::sin)
MX_BY_LANE(cos, ::cos)
MX_BY_LANE(tan, ::tan)
MX_BY_LANE(asin, ::asin)
MX_BY_LANE(acos, ::acos)
MX_BY_LANE(atan, ::atan)
MX_BY_LANE(sinh, ::sinh)
MX_BY_LANE(cosh, ::cosh)
MX_BY_LANE(asinh, ::asinh)
MX_BY_LANE(acosh, ::acosh)
MX_BY_LANE(atanh, ::atanh)
MX_BY_LANE(erf, ::erf)
MX_BY_LANE(erfc, ::erfc)
MX_BY_LANE(tgamma, gamma_function)
MX_BY_LANE(lgamma, log_gamma)
MX_BY_LANE(erfinv, inverse_erf)
MX_BY_LANE(digamma, log_gamma_slope)
#undef MX_BY_LANE

MX_INLINE Vec fmod(Vec a, Vec b) { return by_lane(::fmod, a, b); }
MX_INLINE Vec pow(Vec a, Vec b) { return by_lane(::pow, a, b); }
MX_INLINE Vec hypot(Vec a, Vec b) { return by_lane(::hypot, a, b); }
MX_INLINE Vec normal_cdf(Vec a) { return 0.5 * erfc(a * -0.7071067811865476); }
MX_INLINE Vec normal_density(Vec a) { return 0.3989422804014327 * exp(a * a * -0.5); }

#define MX_FORMULA(name, formula, ...)                                                  \
  MX_INLINE Vec formula_##name(Vec a, [[maybe_unused]] Vec b, [[maybe_unused]] Vec c) { \
    return (formula);                                                                   \
  }
MX_SCALAR_FUNCTIONS(MX_FORMULA)
#undef MX_FORMULA

template <Vec (*kFormula)(Vec, Vec, Vec), int kArity>
void apply(void* y, const void* a, const void* b, const void* c, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const int64_t left = count - i;
    const Vec result =
        kFormula(load_up_to(static_cast<const double*>(a) + i, left),
                 kArity > 1 ? load_up_to(static_cast<const double*>(b) + i, left) : Vec{},
                 kArity > 2 ? load_up_to(static_cast<const double*>(c) + i, left) : Vec{});
    if (left < kLanes) return store_partial(static_cast<double*>(y) + i, result, left);
    store(static_cast<double*>(y) + i, result);
  }
}

inline TypedLoop map_loop(Fn fn) {
#define MX_UNARY(name, ...) apply<formula_##name, 1>,
#define MX_BINARY(name, ...) apply<formula_##name, 2>,
#define MX_TERNARY(name, ...) apply<formula_##name, 3>,
  static constexpr TypedLoop kLoops[] = {MX_UNARY_FUNCTIONS(MX_UNARY) MX_BINARY_FUNCTIONS(MX_BINARY)
                                             MX_TERNARY_FUNCTIONS(MX_TERNARY)};
#undef MX_UNARY
#undef MX_BINARY
#undef MX_TERNARY
  return kLoops[static_cast<size_t>(fn)];
}

}  // namespace mx::cpu::MX_ISA::doubles
