#pragma once

#include "runtime/scalar_functions.h"

namespace mx::test {

/// A row of the scalar table, one value at a time through the C library.
float evaluate(Fn fn, float a, float b, float c);
/// The same in long double, rounded at the end.
double evaluate_float64(Fn fn, double a, double b, double c);
/// Exact arithmetic, wrapped at the end. It owes nothing to the table's integer formulas.
int64_t evaluate_int64(Fn fn, int64_t a, int64_t b, int64_t c);

}  // namespace mx::test
