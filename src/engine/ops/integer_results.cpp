#include "ops/integer_results.h"

#include "base/text.h"

namespace mx {

Tensor checked_integers(Tensor exact, Tensor estimate, DType dtype) {
  // Wrapping moves a result by a multiple of 2^64. Rounding moves even a remainder by at most 2^63.
  constexpr double kWrapped = 0x1.8p63;
  const Tensor result = cast(exact, dtype);
  const Tensor has_wrapped = apply(Fn::greater, apply(Fn::abs, estimate - exact), kWrapped);
  fail_if(apply(Fn::logical_or, has_wrapped, apply(Fn::not_equal, result, exact)),
          text("A result is beyond the range of ", name_of(dtype), ". Cast the arrays to ",
               dtype == DType::kInt64 ? "float64" : "a wider type", " first."));
  return result;
}

}  // namespace mx
