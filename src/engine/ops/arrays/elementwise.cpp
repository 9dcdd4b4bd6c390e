// Operators whose result has an element for each element of their inputs.

#include "ops/common.h"
#include "ops/generics/recycling.h"
#include "ops/registry.h"

namespace mx {
namespace {

Typing typing_of(Fn fn) {
  const bool gives_truth = is_comparison(fn) || fn == Fn::logical_not || fn == Fn::logical_and ||
                           fn == Fn::logical_or || fn == Fn::logical_xor;
  if (gives_truth) return Typing::kSame;
  return integer_formula(fn) != nullptr ? Typing::kArithmetic : Typing::kReal;
}

Tensor apply_binary(Fn fn, Operand a, Operand b) {
  const Tensor y = apply(fn, a, b);
  if (fn == Fn::divide && !is_real(y.dtype())) {
    const Tensor divisor = b.tensor ? b.tensor : constant(y.builder(), b.number, {1}, y.dtype());
    fail_if(apply(Fn::logical_not, divisor), "An integer is divided by zero.");
  }
  return y;
}

void add_angle_conversion(Registry& ops, const char* name, const char* help, double factor) {
  ops.add(name, help).same_shapes().define([factor](const NoParams&, Call& call) {
    return call[0] * factor;
  });
}

void declare_unary(Registry& ops) {
  struct Row {
    Fn fn;
    const char* help;
  };
#define MX_ROW(name, formula, gradient, help) {Fn::name, help},
  constexpr Row kRows[] = {MX_UNARY_FUNCTIONS(MX_ROW)};
#undef MX_ROW
  for (const Row& row : kRows) {
    if (*row.help == '\0') continue;
    ops.add(describe(row.fn).name, row.help)
        .same_shapes()
        .typing(typing_of(row.fn))
        .define([fn = row.fn](const NoParams&, Call& call) { return apply(fn, call[0]); });
  }
  constexpr double kPi = 3.14159265358979323846;
  add_angle_conversion(ops, "degrees", "Converts radians to degrees.", 180 / kPi);
  add_angle_conversion(ops, "radians", "Converts degrees to radians.", kPi / 180);
}

/// A function of two values, and the names of its operators. The first name is the main one, and
/// the rest are aliases.
struct BinaryRow {
  using Names = std::array<const char*, 4>;
  Fn fn;
  /// Completes "... of two arrays".
  const char* title;
  /// In terms of x and y.
  const char* meaning;
  /// For R's operator. MXNet takes only operands of one dim under these names.
  Names recycling;
  Names broadcast;
  Names scalar;
  /// With the number on the left, where that makes a difference.
  Names reversed_scalar;
  Names same_shape = {};
};

// clang-format off
constexpr BinaryRow kBinaryRows[] = {
    {Fn::add, "The sum", "`x + y`", {"_Plus"},
     {"broadcast_add", "broadcast_plus"}, {"_plus_scalar", "_PlusScalar"}, {},
     {"elemwise_add", "_add", "_plus"}},
    {Fn::subtract, "The difference", "`x - y`", {"_Minus"},
     {"broadcast_sub", "broadcast_minus"}, {"_minus_scalar", "_MinusScalar"},
     {"_rminus_scalar", "_RMinusScalar"}, {"elemwise_sub", "_minus", "_sub"}},
    {Fn::multiply, "The elementwise product", "`x * y`", {"_Mul"},
     {"broadcast_mul"}, {"_mul_scalar", "_MulScalar"}, {}, {"elemwise_mul", "_mul"}},
    {Fn::divide, "The quotient", "`x / y`", {"_Div"},
     {"broadcast_div"}, {"_div_scalar", "_DivScalar"}, {"_rdiv_scalar", "_RDivScalar"},
     {"elemwise_div", "_div"}},
    {Fn::mod, "The remainder", "`x - floor(x / y) * y`, or 0 where `y` is 0", {"_mod", "_Mod"},
     {"broadcast_mod"}, {"_mod_scalar", "_ModScalar"}, {"_rmod_scalar", "_RModScalar"}},
    {Fn::power, "The power", "`x^y`", {"_power", "_Power"},
     {"broadcast_power"}, {"_power_scalar", "_PowerScalar"}, {"_rpower_scalar", "_RPowerScalar"}},
    {Fn::maximum, "The elementwise maximum", "`pmax(x, y)`", {"_maximum", "_Maximum"},
     {"broadcast_maximum"}, {"_maximum_scalar", "_MaximumScalar"}, {}},
    {Fn::minimum, "The elementwise minimum", "`pmin(x, y)`", {"_minimum", "_Minimum"},
     {"broadcast_minimum"}, {"_minimum_scalar", "_MinimumScalar"}, {}},
    {Fn::hypot, "The hypotenuse", "`sqrt(x^2 + y^2)`", {"_hypot", "_Hypot"},
     {"broadcast_hypot"}, {"_hypot_scalar", "_HypotScalar"}, {}},
    {Fn::equal, "The equality test", "`x == y`, as 1 or 0", {"_equal", "_Equal"},
     {"broadcast_equal"}, {"_equal_scalar", "_EqualScalar"}, {}},
    {Fn::not_equal, "The inequality test", "`x != y`, as 1 or 0", {"_not_equal", "_Not_Equal"},
     {"broadcast_not_equal"}, {"_not_equal_scalar", "_NotEqualScalar"}, {}},
    {Fn::greater, "The greater-than test", "`x > y`, as 1 or 0", {"_greater", "_Greater"},
     {"broadcast_greater"}, {"_greater_scalar", "_GreaterScalar"}, {}},
    {Fn::greater_equal, "The greater-or-equal test", "`x >= y`, as 1 or 0",
     {"_greater_equal", "_Greater_Equal"},
     {"broadcast_greater_equal"}, {"_greater_equal_scalar", "_GreaterEqualScalar"}, {}},
    {Fn::lesser, "The less-than test", "`x < y`, as 1 or 0", {"_lesser", "_Lesser"},
     {"broadcast_lesser"}, {"_lesser_scalar", "_LesserScalar"}, {}},
    {Fn::lesser_equal, "The less-or-equal test", "`x <= y`, as 1 or 0",
     {"_lesser_equal", "_Lesser_Equal"},
     {"broadcast_lesser_equal"}, {"_lesser_equal_scalar", "_LesserEqualScalar"}, {}},
    {Fn::logical_and, "The logical and", "`x & y`, as 1 or 0", {"_logical_and", "_Logical_And"},
     {"broadcast_logical_and"}, {"_logical_and_scalar", "_LogicalAndScalar"}, {}},
    {Fn::logical_or, "The logical or", "`x | y`, as 1 or 0", {"_logical_or", "_Logical_Or"},
     {"broadcast_logical_or"}, {"_logical_or_scalar", "_LogicalOrScalar"}, {}},
    {Fn::logical_xor, "The exclusive or", "`xor(x, y)`, as 1 or 0",
     {"_logical_xor", "_Logical_Xor"},
     {"broadcast_logical_xor"}, {"_logical_xor_scalar", "_LogicalXorScalar"}, {}},
};
// clang-format on

template <class Params>
Declaration<Params> add_named(Registry& ops, const BinaryRow::Names& names,
                              const std::string& help) {
  Declaration<Params> op = ops.add<Params>(names[0], help);
  for (size_t i = 1; i < names.size() && names[i] != nullptr; ++i) op.alias(names[i]);
  return op;
}

Declaration<NoParams> add_binary(Registry& ops, Fn fn, const BinaryRow::Names& names,
                                 const std::string& help) {
  return add_named<NoParams>(ops, names, help)
      .inputs({{"lhs", "The array `x`."}, {"rhs", "The array `y`."}})
      .typing(typing_of(fn))
      .define([fn](const NoParams&, Call& call) { return apply_binary(fn, call[0], call[1]); });
}

struct ScalarParams {
  double scalar = 1;
};

void add_scalar(Registry& ops, const BinaryRow& row, bool reversed) {
  const std::string help =
      text(row.title, reversed ? " of a number and an array" : " of an array and a number",
           ". It gives ", row.meaning, ", with `scalar` for ", reversed ? "`x`." : "`y`.");
  Declaration<ScalarParams> op =
      add_named<ScalarParams>(ops, reversed ? row.reversed_scalar : row.scalar, help);
  // Squares are common in hand-written losses, and pow() is far slower than a product. So an
  // exponent is known when the call is compiled.
  const bool is_exponent = row.fn == Fn::power && !reversed;
  if (is_exponent) {
    op.param("scalar", &ScalarParams::scalar, any_value(), "The number.");
  } else {
    op.operand_param("scalar", &ScalarParams::scalar, any_value(), "The number.");
  }
  op.ignored_param("is_int", ParamKind::kBool)
      .same_shapes()
      .typing(typing_of(row.fn))
      .define([fn = row.fn, reversed, is_exponent](const ScalarParams& p, Call& call) {
        if (is_exponent && p.scalar == 2) return apply(Fn::square, call[0]);
        const Operand number = call.operand(p.scalar);
        return reversed ? apply_binary(fn, number, call[0]) : apply_binary(fn, call[0], number);
      });
}

void declare_binary(Registry& ops) {
  for (const BinaryRow& row : kBinaryRows) {
    add_binary(ops, row.fn, row.recycling,
               text(row.title, " of two arrays, recycled as in R. It gives ", row.meaning, "."))
        .shapes([](const NoParams&, ShapeQuery& query) { recycled_shapes(query); })
        .define([fn = row.fn](const NoParams&, Call& call) {
          const auto [a, b] = recycle(call[0], call[1]);
          return apply_binary(fn, a, b);
        });
    if (row.same_shape[0] != nullptr) {
      add_binary(ops, row.fn, row.same_shape,
                 text(row.title, " of two arrays of the same dim. It gives ", row.meaning, "."))
          .same_shapes();
    }
    add_binary(ops, row.fn, row.broadcast,
               text(row.title, " of two arrays, with broadcasting. It gives ", row.meaning,
                    ". A dimension of length 1 in one array is repeated to match the other, and "
                    "so are dimensions that it lacks at the end."));
    add_scalar(ops, row, false);
    if (row.reversed_scalar[0] != nullptr) add_scalar(ops, row, true);
  }
  add_binary(ops, Fn::add, {"_grad_add"}, "The sum of two gradients.").same_shapes();
}

struct ClipParams {
  double min = 0;
  double max = 0;
};

Tensor smooth_l1(const ScalarParams& p, Call& call) {
  const double steepness = p.scalar * p.scalar;
  const Tensor x = call[0];
  const Tensor size = apply(Fn::abs, x);
  return where(apply(Fn::greater, size, 1 / steepness), size - 0.5 / steepness,
               x * x * (0.5 * steepness));
}

void where_shapes(const NoParams&, ShapeQuery& query) {
  ShapeQuery::Known shape = query.inputs[1] ? query.inputs[1] : query.inputs[2];
  if (!shape) shape = query.outputs[0];
  if (!shape) return;
  const std::string reason = text("`x` has dim ", *shape);
  query.require(1, *shape);
  query.require(2, *shape, reason);
  if (query.inputs[0] != Shape{shape->front()}) query.require(0, *shape, reason);
}

Tensor choose_elements(const NoParams&, Call& call) {
  Shape condition = call[0].shape();
  condition.resize(call[1].rank(), 1);
  return where(reshape(call[0], condition), call[1], call[2]);
}

struct SumParams {
  int64_t count = 1;
};

Tensor add_all(const SumParams&, Call& call) {
  Tensor total = call[0];
  for (size_t i = 1; i < call.inputs.size(); ++i) total = total + call[i];
  return total;
}

struct CastParams {
  DType dtype = DType::kFloat32;
};

}  // namespace

void declare_elementwise(Registry& ops) {
  declare_unary(ops);
  declare_binary(ops);

  ops.add<ClipParams>("clip", "Limits each element to a range. Clipped elements get no gradient.")
      .operand_param("a_min", &ClipParams::min, required(), "The lower limit.")
      .operand_param("a_max", &ClipParams::max, required(), "The upper limit.")
      .typing(Typing::kArithmetic)
      .same_shapes()
      .define([](const ClipParams& p, Call& call) {
        return apply(Fn::clip, call[0], call.operand(p.min), call.operand(p.max));
      });

  ops.add<ScalarParams>("smooth_l1",
                        "A loss that is quadratic near zero and linear beyond. With `s` for "
                        "`scalar^2`, it gives `s * x^2 / 2` where `abs(x) < 1 / s`, and "
                        "`abs(x) - 0.5 / s` elsewhere.")
      .param("scalar", &ScalarParams::scalar, any_value(), "Narrows the quadratic part.")
      .same_shapes()
      .define(smooth_l1);

  ops.add("where", "Chooses each element from one of two arrays. It is like `ifelse()`.")
      .inputs({index_input("condition",
                           "An array with the dim of `x`, or a vector with a value per sample."),
               {"x", "The values where `condition` is not zero."},
               {"y", "The values where `condition` is zero."}})
      .shapes(where_shapes)
      .typing(Typing::kSame)
      .define(choose_elements);

  ops.add<SumParams>("add_n", "Adds any number of arrays of the same dim.")
      .alias("ElementWiseSum")
      .inputs({{"args", "A list of the arrays to add."}})
      .variadic("num_args")
      .input_count([](const SumParams& p) { return static_cast<int>(p.count); })
      .param("num_args", &SumParams::count, operand_count().required(), "The number of arrays.")
      .same_shapes()
      .typing(Typing::kArithmetic)
      .define(add_all);

  ops.add<CastParams>(
         "Cast",
         "Converts an array to another storage type. Integer types drop the fraction, and "
         "wrap around beyond their range.")
      .alias("cast")
      .inputs({index_input("data", "The input.")})
      .param("dtype", &CastParams::dtype, one_of(dtype_names()).required(), "The new type.")
      .same_shapes()
      .typing(Typing::kOwn)
      .define([](const CastParams& p, Call& call) { return cast(call[0], p.dtype); });
}

}  // namespace mx
