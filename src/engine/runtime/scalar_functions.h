#pragma once

#include <cstdint>

// Every elementwise function, one row each.
//
//   UNARY(name, formula, gradient of a, help)
//   BINARY(name, formula, gradient of a, gradient of b)
//   TERNARY(name, formula, gradient of a, gradient of b, gradient of c)
//
// A unary row with help is also the operator of that name.
//
// A formula is compiled for the CPU with a, b and c as vectors of floats or as doubles, and is
// pasted as text into GPU kernels. It may use arithmetic, comparisons joined by & and |, float
// literals that are exact, choose(condition, x, y), truth(condition) for 1 or 0, the C math
// functions under their unsuffixed names, and erfinv, digamma, normal_cdf and normal_density.
//
// A gradient is compiled with a, b, c, the result y and its gradient g as Tensors, so it builds a
// graph. F(name, ...) applies another row. ZERO is for a function that is flat or steps. Prefer y
// to a where either serves: the input's memory can then be reused.

// clang-format off
#define MX_UNARY_FUNCTIONS(UNARY) \
  UNARY(identity, a, g, "") \
  UNARY(negative, -a, -g, "Changes the sign of each element.") \
  UNARY(reciprocal, 1.0f / a, -g * y * y, "One over each element.") \
  UNARY(abs, fabs(a), g * F(sign, a), "The absolute value of each element.") \
  UNARY(sign, truth(a > 0.0f) - truth(a < 0.0f), ZERO, "Gives -1, 0 or 1 by each element's sign.") \
  UNARY(round, round(a), ZERO, "Rounds to the nearest integer, and halves away from zero.") \
  UNARY(rint, choose(a - floor(a) <= ceil(a) - a, floor(a), ceil(a)), ZERO, \
        "Rounds to the nearest integer, and halves downward.") \
  UNARY(ceil, ceil(a), ZERO, "Rounds up to an integer.") \
  UNARY(floor, floor(a), ZERO, "Rounds down to an integer.") \
  UNARY(trunc, trunc(a), ZERO, "Drops each element's fraction.") \
  UNARY(fix, trunc(a), ZERO, "Rounds toward zero.") \
  UNARY(square, a * a, g * a * 2.0, "Squares each element.") \
  UNARY(sqrt, sqrt(a), g * 0.5 / y, "The square root of each element.") \
  UNARY(rsqrt, 1.0f / sqrt(a), g * -0.5 * y / a, "One over the square root of each element.") \
  UNARY(cbrt, cbrt(a), g / (3.0 * y * y), "The cube root of each element.") \
  UNARY(rcbrt, 1.0f / cbrt(a), g * y / (-3.0 * a), "One over the cube root of each element.") \
  UNARY(exp, exp(a), g * y, "Raises e to each element.") \
  UNARY(expm1, expm1(a), g * (y + 1.0), "Computes exp(x) - 1, accurately near zero.") \
  UNARY(log, log(a), g / a, "The natural logarithm of each element.") \
  UNARY(log10, log10(a), g / (a * 2.302585092994046), "The logarithm to base 10.") \
  UNARY(log2, log2(a), g / (a * 0.6931471805599453), "The logarithm to base 2.") \
  UNARY(log1p, log1p(a), g / (a + 1.0), "Computes log(1 + x), accurately near zero.") \
  UNARY(sin, sin(a), g * F(cos, a), "The sine of angles in radians.") \
  UNARY(cos, cos(a), -g * F(sin, a), "The cosine of angles in radians.") \
  UNARY(tan, tan(a), g * (y * y + 1.0), "The tangent of angles in radians.") \
  UNARY(arcsin, asin(a), g * F(rsqrt, 1.0 - a * a), "The inverse sine, in radians.") \
  UNARY(arccos, acos(a), -g * F(rsqrt, 1.0 - a * a), "The inverse cosine, in radians.") \
  UNARY(arctan, atan(a), g / (a * a + 1.0), "The inverse tangent, in radians.") \
  UNARY(sinh, sinh(a), g * F(cosh, a), "The hyperbolic sine of each element.") \
  UNARY(cosh, cosh(a), g * F(sinh, a), "The hyperbolic cosine of each element.") \
  UNARY(tanh, tanh(a), F(tanh_gradient, g, y), "The hyperbolic tangent of each element.") \
  UNARY(arcsinh, asinh(a), g * F(rsqrt, a * a + 1.0), "The inverse hyperbolic sine.") \
  UNARY(arccosh, acosh(a), g * F(rsqrt, a * a - 1.0), "The inverse hyperbolic cosine.") \
  UNARY(arctanh, atanh(a), g / (1.0 - a * a), "The inverse hyperbolic tangent.") \
  UNARY(erf, erf(a), g * 1.1283791670955126 * F(exp, -a * a), "The error function.") \
  UNARY(erfc, erfc(a), g * -1.1283791670955126 * F(exp, -a * a), "") \
  UNARY(erfinv, erfinv(a), g * 0.886226925452758 * F(exp, y * y), "The inverse error function.") \
  UNARY(gamma, tgamma(a), g * y * F(digamma, a), "The gamma function.") \
  UNARY(gammaln, lgamma(a), g * F(digamma, a), "The logarithm of the gamma function's size.") \
  UNARY(digamma, digamma(a), g * trigamma(a), "") \
  UNARY(logical_not, truth(a == 0.0f), ZERO, "Gives 1 for each zero, and 0 for the rest.") \
  UNARY(is_nan, truth(a != a), ZERO, "") \
  UNARY(relu, choose(a < 0.0f, 0.0f, a), F(relu_gradient, g, y), \
        "Replaces negative elements with zero.") \
  UNARY(sigmoid, 1.0f / (1.0f + exp(-a)), F(sigmoid_gradient, g, y), \
        "The logistic function, 1 / (1 + exp(-x)).") \
  UNARY(softsign, a / (1.0f + fabs(a)), g / F(square, F(abs, a) + 1.0), \
        "Computes x / (1 + abs(x)).") \
  UNARY(gelu, a * normal_cdf(a), F(gelu_gradient, g, a), "") \
  UNARY(softrelu, choose(a > 40.0f, a, log1p(exp(a))), -g * F(expm1, -y), "")

#define MX_BINARY_FUNCTIONS(BINARY) \
  BINARY(add, a + b, g, g) \
  BINARY(subtract, a - b, g, -g) \
  BINARY(multiply, a * b, g * b, g * a) \
  BINARY(divide, a / b, g / b, -g * y / b) \
  BINARY(mod, choose(b == 0.0f, 0.0f, fmod(a, b) + \
                     choose((fmod(a, b) != 0.0f) & ((a < 0.0f) != (b < 0.0f)), b, 0.0f)), \
         g, -g * F(floor, a / b)) \
  BINARY(power, pow(a, b), g * b * F(power, a, b - 1.0), g * y * F(log, a)) \
  BINARY(maximum, choose((a > b) | (a != a), a, b), \
         g * F(greater_equal, a, b), g * F(lesser, a, b)) \
  BINARY(minimum, choose((a < b) | (a != a), a, b), \
         g * F(lesser_equal, a, b), g * F(greater, a, b)) \
  BINARY(hypot, hypot(a, b), g * a / y, g * b / y) \
  BINARY(equal, truth(a == b), ZERO, ZERO) \
  BINARY(not_equal, truth(a != b), ZERO, ZERO) \
  BINARY(greater, truth(a > b), ZERO, ZERO) \
  BINARY(greater_equal, truth(a >= b), ZERO, ZERO) \
  BINARY(lesser, truth(a < b), ZERO, ZERO) \
  BINARY(lesser_equal, truth(a <= b), ZERO, ZERO) \
  BINARY(logical_and, truth((a != 0.0f) & (b != 0.0f)), ZERO, ZERO) \
  BINARY(logical_or, truth((a != 0.0f) | (b != 0.0f)), ZERO, ZERO) \
  BINARY(logical_xor, truth((a != 0.0f) != (b != 0.0f)), ZERO, ZERO) \
  BINARY(relu_gradient, choose(b > 0.0f, a, 0.0f), F(relu_gradient, g, b), ZERO) \
  BINARY(gelu_gradient, a * (normal_cdf(b) + b * normal_density(b)), F(gelu_gradient, g, b), \
         g * a * (2.0 - b * b) * F(exp, b * b * -0.5) * 0.3989422804014327) \
  BINARY(tanh_gradient, a * (1.0f - b * b), F(tanh_gradient, g, b), g * a * b * -2.0) \
  BINARY(sigmoid_gradient, a * b * (1.0f - b), F(sigmoid_gradient, g, b), \
         g * a * (1.0 - b * 2.0))

#define MX_TERNARY_FUNCTIONS(TERNARY) \
  TERNARY(multiply_add, a * b + c, g * b, g * a, g) \
  TERNARY(where, choose(a != 0.0f, b, c), ZERO, where(a, g, 0.0), where(a, 0.0, g)) \
  TERNARY(clip, choose(a > c, c, choose(a < b, b, a)), where(F(equal, a, y), g, 0.0), \
          where(F(greater, a, c), 0.0, g * F(lesser, a, b)), g * F(greater, a, c))

// The functions that have an exact result for integers, with a, b and c as int64. Arithmetic that
// may overflow is done on bits(x), which is unsigned and so wraps. integer_power() truncates.
#define MX_INTEGER_FUNCTIONS(ROW) \
  ROW(identity, a) \
  ROW(negative, 0 - bits(a)) \
  ROW(abs, a < 0 ? 0 - bits(a) : bits(a)) \
  ROW(sign, (a > 0) - (a < 0)) \
  ROW(round, a) \
  ROW(rint, a) \
  ROW(ceil, a) \
  ROW(floor, a) \
  ROW(trunc, a) \
  ROW(fix, a) \
  ROW(square, bits(a) * bits(a)) \
  ROW(logical_not, a == 0) \
  ROW(is_nan, 0) \
  ROW(relu, a < 0 ? 0 : a) \
  ROW(add, bits(a) + bits(b)) \
  ROW(subtract, bits(a) - bits(b)) \
  ROW(multiply, bits(a) * bits(b)) \
  ROW(divide, b == 0 || b == -1 ? bits(a) * bits(b) : bits(a / b)) \
  ROW(mod, b == 0 || b == -1 ? 0 : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0)) \
  ROW(power, integer_power(a, b)) \
  ROW(maximum, a > b ? a : b) \
  ROW(minimum, a < b ? a : b) \
  ROW(equal, a == b) \
  ROW(not_equal, a != b) \
  ROW(greater, a > b) \
  ROW(greater_equal, a >= b) \
  ROW(lesser, a < b) \
  ROW(lesser_equal, a <= b) \
  ROW(logical_and, a != 0 && b != 0) \
  ROW(logical_or, a != 0 || b != 0) \
  ROW(logical_xor, (a != 0) != (b != 0)) \
  ROW(multiply_add, bits(a) * bits(b) + bits(c)) \
  ROW(where, a != 0 ? b : c) \
  ROW(clip, a > c ? c : a < b ? b : a)
// clang-format on

#define MX_SCALAR_FUNCTIONS(ROW) \
  MX_UNARY_FUNCTIONS(ROW) MX_BINARY_FUNCTIONS(ROW) MX_TERNARY_FUNCTIONS(ROW)

namespace mx {

enum class Fn : uint8_t {
#define MX_NAME(name, ...) name,
  MX_SCALAR_FUNCTIONS(MX_NAME)
#undef MX_NAME
};

struct ScalarFunction {
  const char* name;
  int arity;
  const char* formula;
};

const ScalarFunction& describe(Fn fn);

/// Null if the function has none.
const char* integer_formula(Fn fn);

constexpr bool is_comparison(Fn fn) { return fn >= Fn::equal && fn <= Fn::lesser_equal; }

}  // namespace mx
