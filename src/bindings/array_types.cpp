#include "bindings/array_types.h"

#include <cmath>

#include "bindings/objects.h"

namespace mx::r {
namespace {

bool is_integer64(SEXP numbers) {
  return TYPEOF(numbers) == REALSXP && Rf_inherits(numbers, "integer64");
}

/// The position of the first number that fails `test`, or the length.
template <class Test>
R_xlen_t first_failure(SEXP numbers, const Test& test) {
  const R_xlen_t length = XLENGTH(numbers);
  R_xlen_t i = 0;
  while (i < length && test(number_at(numbers, i))) ++i;
  return i;
}

template <class Test>
bool all_pass(SEXP numbers, const Test& test) {
  return first_failure(numbers, test) == XLENGTH(numbers);
}

bool all_fit(SEXP numbers, DType dtype) {
  return all_pass(numbers, [dtype](double number) { return can_hold(dtype, number); });
}

bool all_within(SEXP numbers, double limit) {
  return all_pass(numbers,
                  [limit](double x) { return !std::isfinite(x) || std::fabs(x) <= limit; });
}

}  // namespace

DType as_dtype(SEXP name, std::string_view arg) {
  return static_cast<DType>(as_choice(name, arg, dtype_names()));
}

DType default_type(SEXP numbers) {
  const auto is_exact = [](double x) { return std::isnan(x) || static_cast<float>(x) == x; };
  if (TYPEOF(numbers) == INTSXP)
    return all_pass(numbers, is_exact) ? DType::kFloat32 : DType::kFloat64;
  if (!is_integer64(numbers)) return DType::kFloat32;
  if (!all_within(numbers, 0x1p53 - 1)) return DType::kInt64;
  return all_pass(numbers, is_exact) ? DType::kFloat32 : DType::kFloat64;
}

DType exact_type(SEXP numbers) {
  if (all_within(numbers, (1 << 24) - 1) && all_fit(numbers, DType::kFloat32))
    return DType::kFloat32;
  return all_fit(numbers, DType::kInt64) ? DType::kInt64 : DType::kFloat64;
}

DType type_beside(SEXP numbers, DType other) {
  if (is_real(other)) return working_type(other);
  if (all_fit(numbers, other)) return other;
  return all_fit(numbers, DType::kInt64) ? DType::kInt64 : real_type(other);
}

NDArray typed_array(SEXP value, std::string_view arg, Context context,
                    FunctionRef<DType(SEXP)> choose) {
  if (is_ndarray(value)) return unwrap_ndarray(value, arg);
  if (!is_numeric(value) || XLENGTH(value) == 0)
    reject(value, arg, "an MXNDArray or a numeric array");
  if (Rf_isObject(value) && !is_integer64(value)) {
    return typed_array(Protected(plain(value, arg)), arg, context, choose);
  }
  const DType dtype = choose(value);
  NDArray array = NDArray::empty(shape_of(value), context, dtype);
  const bool keeps_bits = is_integer64(value) && dtype == DType::kInt64;
  const auto fits = [&](double x) { return keeps_bits ? !std::isnan(x) : can_hold(dtype, x); };
  if (const R_xlen_t wrong = is_real(dtype) ? XLENGTH(value) : first_failure(value, fits);
      wrong < XLENGTH(value)) {
    const double number = number_at(value, wrong);
    fail(ErrorKind::kArgument, "Element ", wrong + 1, " of `", arg, "` is ",
         std::isnan(number) ? "NA" : text(number), ", which ", name_of(dtype), " cannot hold.");
  }
  if (keeps_bits) {
    array.write(data_of(value), DType::kInt64);
  } else {
    write_values(value, array);
  }
  return array;
}

}  // namespace mx::r
