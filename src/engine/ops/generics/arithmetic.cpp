// R's functions that work element by element. Where MXNet's operators give 0 or 1 for a NaN, these
// give NaN, which is how an array holds NA.

#include <cmath>
#include <limits>

#include "ops/common.h"
#include "ops/generics/recycling.h"
#include "ops/registry.h"

namespace mx {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tensor is_zero(Tensor x) { return apply(Fn::logical_not, x); }

Tensor is_finite(Tensor x) { return apply(Fn::lesser, apply(Fn::abs, as_real(x)), kInfinity); }

/// `result`, but NaN where `x` is.
Tensor missing_with(Tensor x, Tensor result) {
  return is_real(x.dtype()) ? where(apply(Fn::is_nan, x), kNaN, result) : result;
}

/// The slopes of 0^b by b, and of a^0 by a, are 0, which their formulas miss.
Tensor power(Tensor a, Tensor b) {
  const Tensor base = where(is_zero(a) * is_zero(b), 1.0, a);
  return apply(Fn::power, base, where(is_zero(a), stop_gradient(b), b));
}

Tensor remainder(Tensor a, Tensor b) {
  const Tensor result = apply(Fn::mod, a, b);
  if (is_real(result.dtype())) return where(b, result, kNaN);
  fail_if(is_zero(b), "An integer is divided by zero.");
  return result;
}

/// Going by the remainder keeps the two in step where the quotient rounds up to a whole number.
Tensor quotient(Tensor a, Tensor b) {
  const Tensor rest = remainder(a, b);
  if (!is_real(rest.dtype())) return (a - rest) / b;
  return stop_gradient(apply(Fn::round, where(apply(Fn::is_nan, rest), a / b, (a - rest) / b)));
}

enum class Binary {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kPower,
  kRemainder,
  kQuotient,
  kAnd,
  kOr,
  kMin,
  kMax,
  kEqual,
  kNotEqual,
  kGreater,
  kGreaterEqual,
  kLess,
  kLessEqual,
};

struct BinaryParams {
  Binary fn = Binary::kAdd;
};

/// As in pmax(), both repeat along their elements, and only the first has a say in the dim.
Tensor extreme(Fn fn, Tensor a, Tensor b) {
  const Shape shape = a.size() >= b.size() ? a.shape() : Shape{b.size()};
  return apply(fn, repeat_to(discardable(a), shape), repeat_to(discardable(b), shape));
}

Tensor binary(const BinaryParams& p, Call& call) {
  if (p.fn == Binary::kMin) return extreme(Fn::minimum, call[0], call[1]);
  if (p.fn == Binary::kMax) return extreme(Fn::maximum, call[0], call[1]);
  const std::pair<Tensor, Tensor> operands = recycle(call[0], call[1]);
  const Tensor a = operands.first;
  const Tensor b = operands.second;
  const auto test = [&](Fn fn) { return missing_with(a, missing_with(b, apply(fn, a, b))); };
  const auto is_true = [](Tensor x) { return apply(Fn::greater, apply(Fn::abs, x), 0.0); };
  // clang-format off
  switch (p.fn) {
    case Binary::kAdd: return a + b;
    case Binary::kSubtract: return a - b;
    case Binary::kMultiply: return a * b;
    case Binary::kDivide: return as_real(a) / b;
    case Binary::kPower: return power(as_real(a), b);
    case Binary::kRemainder: return remainder(a, b);
    case Binary::kQuotient: return quotient(a, b);
    case Binary::kAnd: return where(is_zero(a) + is_zero(b), 0.0, test(Fn::logical_and));
    case Binary::kOr: return where(is_true(a) + is_true(b), 1.0, test(Fn::logical_or));
    case Binary::kEqual: return test(Fn::equal);
    case Binary::kNotEqual: return test(Fn::not_equal);
    case Binary::kGreater: return test(Fn::greater);
    case Binary::kGreaterEqual: return test(Fn::greater_equal);
    case Binary::kLess: return test(Fn::lesser);
    default: return test(Fn::lesser_equal);
  }
  // clang-format on
}

Tensor normal_below(Tensor x) { return apply(Fn::erfc, x * -std::sqrt(0.5)) * 0.5; }

/// Far below zero the probability underflows, and Mills' ratio has a series that is exact enough.
Tensor log_normal_below(Tensor x) {
  constexpr double kLogRootTwoPi = 0.9189385332046728;
  const Tensor r = 1.0 / (x * x);
  Tensor series = r * -19.0;
  for (int odd = 17; odd > 0; odd -= 2) series = (series + 1.0) * r * -static_cast<double>(odd);
  const Tensor tail = x * x * -0.5 - apply(Fn::log, -x) - kLogRootTwoPi + apply(Fn::log1p, series);
  const Tensor lower = apply(Fn::log, normal_below(x));
  const Tensor upper = apply(Fn::log1p, -normal_below(-x));
  const Tensor is_far = apply(Fn::lesser, x, x.dtype() == DType::kFloat64 ? -20.0 : -8.0);
  return where(is_far, discardable(tail),
               where(apply(Fn::lesser, x, 0.0), discardable(lower), discardable(upper)));
}

Tensor round_to_even(Tensor x) {
  const Tensor is_half = apply(Fn::equal, x - apply(Fn::floor, x), 0.5);
  return where(is_half, apply(Fn::round, x * 0.5) * 2.0, apply(Fn::round, x));
}

enum class Unary {
  kNot,
  kSign,
  kRound,
  kIsNa,
  kIsFinite,
  kDigamma,
  kTrigamma,
  kSoftplus,
  kPnorm,
  kLogPnorm,
};

struct UnaryParams {
  Unary fn = Unary::kNot;
};

Tensor unary(const UnaryParams& p, Call& call) {
  const Tensor x = call[0];
  // clang-format off
  switch (p.fn) {
    case Unary::kNot: return missing_with(x, is_zero(x));
    case Unary::kSign: return missing_with(x, apply(Fn::sign, x));
    case Unary::kRound: return round_to_even(x);
    case Unary::kIsNa: return apply(Fn::is_nan, x);
    case Unary::kIsFinite: return is_finite(x);
    case Unary::kDigamma: return apply(Fn::digamma, x);
    case Unary::kTrigamma: return trigamma(x);
    case Unary::kSoftplus: return apply(Fn::softrelu, x);
    case Unary::kPnorm: return normal_below(x);
    default: return log_normal_below(x);
  }
  // clang-format on
}

Tensor choose(const NoParams& /*p*/, Call& call) {
  const Tensor test = call[0];
  const auto branch = [&](Tensor x) { return repeat_to(discardable(x), test.shape()); };
  const Tensor chosen = where(test, branch(call[1]), branch(call[2]));
  return is_real(chosen.dtype()) ? missing_with(test, chosen) : chosen;
}

struct CheckParams {
  std::string message;
};

Tensor check(const CheckParams& p, Call& call) {
  fail_if(apply(Fn::not_equal, call[1], 0.0), p.message);
  return call[0];
}

struct ConstantParams {
  std::vector<double> values;
  Shape shape;
};

/// The graph holds no data, so each number is a step of one elementwise program.
Tensor constant_array(const ConstantParams& p, Call& call) {
  constexpr size_t kMostValues = 1024;
  if (p.values.empty() || p.values.size() > kMostValues) {
    fail(ErrorKind::kArgument, "A symbol can hold from 1 to ", kMostValues,
         " of R's numbers in one constant, not ", p.values.size(),
         ". Give larger data as a variable.");
  }
  const DType dtype = call[0].dtype();
  const auto count = static_cast<int64_t>(p.values.size());
  const Tensor positions = iota(call.builder, count, dtype);
  Tensor result = constant(call.builder, p.values[0], {count}, dtype);
  for (size_t i = 1; i < p.values.size(); ++i) {
    result = where(apply(Fn::equal, positions, static_cast<double>(i)), p.values[i], result);
  }
  return reshape(result, p.shape);
}

}  // namespace

void declare_generic_arithmetic(Registry& ops) {
  ops.add<BinaryParams>("_r_binary", "One of R's operators, `pmin()` or `pmax()`, with recycling.")
      .inputs({{"lhs", "The first operand."}, {"rhs", "The second operand."}})
      .param("fn", &BinaryParams::fn,
             one_of({"+", "-", "*", "/", "^", "%%", "%/%", "&", "|", "pmin", "pmax",
                     "==", "!=", ">", ">=", "<", "<="})
                 .required(),
             "The function.")
      .typing(Typing::kArithmetic)
      .shapes([](const BinaryParams&, ShapeQuery& query) { recycled_shapes(query); })
      .define(binary);

  ops.add<UnaryParams>("_r_unary", "One of R's functions of each element.")
      .param("fn", &UnaryParams::fn,
             one_of({"!", "sign", "round", "is.na", "is.finite", "digamma", "trigamma", "softplus",
                     "pnorm", "log_pnorm"})
                 .required(),
             "The function.")
      .same_shapes()
      .define(unary);

  ops.add("_r_ifelse", "R's `ifelse()`.")
      .inputs({index_input("test", "The condition, which has the dim of the result."),
               {"yes", "The values where it holds."},
               {"no", "The values elsewhere."}})
      .typing(Typing::kSame)
      .define(choose);

  ops.add<CheckParams>("_r_check", "Passes `data` on, or raises an error.")
      .inputs({{"data", "The input."}, index_input("is_wrong", "Any element but 0 is an error.")})
      .param("message", &CheckParams::message, required(), "The error's message.")
      .typing(Typing::kSame)
      .define(check);

  ops.add<ConstantParams>("_r_constant", "R's numbers within a symbol.")
      .inputs({{"like", "The array whose type they take."}})
      .param("values", &ConstantParams::values, required(), "The numbers.")
      .param("shape", &ConstantParams::shape, at_least(1).required(), "Their dim.")
      .define(constant_array);
}

}  // namespace mx
