#include "backend/cpu/typed/formulas.h"

#include <utility>

#include "base/error.h"

namespace mx::cpu {
namespace {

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

template <int64_t (*kFormula)(int64_t, int64_t, int64_t)>
void apply(void* y, const void* a, const void* b, const void* c, int64_t count) {
  using T = int64_t;
  for (int64_t i = 0; i < count; ++i) {
    static_cast<T*>(y)[i] = kFormula(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i],
                                     static_cast<const T*>(c)[i]);
  }
}

}  // namespace

TypedLoop typed_loop(Fn fn, DType dtype) {
  if (dtype == DType::kFloat64) return double_routines().map(fn);

#define MX_LOOP(name, ...) {Fn::name, apply<IntegerFormulas::of_##name>},
  static constexpr std::pair<Fn, TypedLoop> kIntegerLoops[] = {MX_INTEGER_FUNCTIONS(MX_LOOP)};
#undef MX_LOOP
  for (const auto& [row, loop] : kIntegerLoops) {
    if (row == fn && dtype == DType::kInt64) return loop;
  }
  fail(ErrorKind::kInternal, "There is no ", name_of(dtype), " formula for ", describe(fn).name,
       ".");
}

}  // namespace mx::cpu
