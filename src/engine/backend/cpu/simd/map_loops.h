#pragma once

#include "backend/cpu/simd/vector_math.h"

namespace mx::cpu::MX_ISA {

// The rest of the vocabulary of the scalar table.

MX_INLINE Vec as_vector(Vec x) { return x; }
MX_INLINE Vec as_vector(float x) { return broadcast(x); }

template <class X, class Y>
MX_INLINE Vec choose(Ints condition, X x, Y y) {
  return condition ? as_vector(x) : as_vector(y);
}

MX_INLINE Vec truth(Ints condition) { return choose(condition, 1.0f, 0.0f); }

#define MX_BY_LANE(name, call)                                              \
  inline Vec name(Vec a) {                                                  \
    for (int i = 0; i < kLanes; ++i) a[i] = static_cast<float>(call(a[i])); \
    return a;                                                               \
  }
MX_BY_LANE(cbrt, ::cbrtf)
MX_BY_LANE(log10, ::log10f)
MX_BY_LANE(log2, ::log2f)
MX_BY_LANE(sin, ::sinf)
MX_BY_LANE(cos, ::cosf)
MX_BY_LANE(tan, ::tanf)
MX_BY_LANE(asin, ::asinf)
MX_BY_LANE(acos, ::acosf)
MX_BY_LANE(atan, ::atanf)
MX_BY_LANE(sinh, ::sinhf)
MX_BY_LANE(cosh, ::coshf)
MX_BY_LANE(asinh, ::asinhf)
MX_BY_LANE(acosh, ::acoshf)
MX_BY_LANE(atanh, ::atanhf)
MX_BY_LANE(erfc, ::erfcf)
MX_BY_LANE(tgamma, gamma_function)
MX_BY_LANE(lgamma, log_gamma)
MX_BY_LANE(erfinv, inverse_erf)
MX_BY_LANE(digamma, log_gamma_slope)
#undef MX_BY_LANE

#define MX_BY_LANE(name, call)                                \
  inline Vec name(Vec a, Vec b) {                             \
    for (int i = 0; i < kLanes; ++i) a[i] = call(a[i], b[i]); \
    return a;                                                 \
  }
MX_BY_LANE(fmod, ::fmodf)
MX_BY_LANE(pow, ::powf)
MX_BY_LANE(hypot, ::hypotf)
#undef MX_BY_LANE

using Formula = Vec (*)(Vec, Vec, Vec);

#define MX_FORMULA(name, formula, ...)                                                  \
  MX_INLINE Vec formula_##name(Vec a, [[maybe_unused]] Vec b, [[maybe_unused]] Vec c) { \
    return (formula);                                                                   \
  }
MX_SCALAR_FUNCTIONS(MX_FORMULA)
#undef MX_FORMULA

template <Formula kFormula>
void apply(float* y, const float* a, const float* b, const float* c, int64_t count,
           unsigned repeated) {
  const int64_t a_step = (repeated & 1U) != 0 ? 0 : kLanes;
  const int64_t b_step = (repeated & 2U) != 0 ? 0 : kLanes;
  const int64_t c_step = (repeated & 4U) != 0 ? 0 : kLanes;
  for (; count >= kLanes; count -= kLanes, y += kLanes, a += a_step, b += b_step, c += c_step) {
    store(y, kFormula(load(a), load(b), load(c)));
  }
  if (count == 0) return;
  const Vec last = kFormula(load_partial(a, count), load_partial(b, count), load_partial(c, count));
  store_partial(y, last, count);
}

inline MapLoop map_loop(Fn fn) {
#define MX_LOOP(name, ...) apply<formula_##name>,
  static constexpr MapLoop kLoops[] = {MX_SCALAR_FUNCTIONS(MX_LOOP)};
#undef MX_LOOP
  return kLoops[static_cast<size_t>(fn)];
}

inline void copy_rows(float* to, const float* from, int64_t rows, int64_t width,
                      int64_t row_stride) {
  for (; rows > 0; --rows, to += width, from += row_stride) {
    int64_t i = 0;
    for (; i + kLanes <= width; i += kLanes) store(to + i, load(from + i));
    if (i < width) store(to + i, load_partial(from + i, width - i));
  }
}

inline void fill_rows(float* to, const float* from, int64_t rows, int64_t width,
                      int64_t row_stride) {
  for (; rows > 0; --rows, to += width, from += row_stride) {
    const Vec value = broadcast(*from);
    for (int64_t i = 0; i < width; i += kLanes) store(to + i, value);
  }
}

}  // namespace mx::cpu::MX_ISA
