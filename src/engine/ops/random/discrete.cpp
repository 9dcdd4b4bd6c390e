// Operators that choose at random: whole numbers, categories and orders.

#include "ir/positions.h"
#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

/// A uniform draw has this many values, and float32 holds every whole number up to it.
constexpr double kExactLimit = 1 << 24;

Tensor uniform(Builder& builder, const Shape& shape) {
  return random(builder, Random::Kind::kUniform, shape);
}

enum class IntegerType { kInt32, kInt64 };

struct IntegerParams {
  int64_t low = 0;
  int64_t high = 0;
  std::optional<Shape> shape;
  std::optional<IntegerType> dtype;
};

Tensor draw_integers(const IntegerParams& p, Call& call) {
  if (!p.shape || p.shape->empty()) fail(ErrorKind::kArgument, "`shape` is needed.");
  const auto range = static_cast<double>(p.high - p.low);
  if (range < 1 || range > kExactLimit) {
    fail(ErrorKind::kArgument, "`high` must exceed `low` by 1 to ",
         static_cast<int64_t>(kExactLimit), ", not by ", p.high - p.low, ".");
  }
  // The remainder of a number of 48 bits, since one of 24 would favour some values of a wide range.
  // Each step is exact in float32.
  const Tensor upper = uniform(call.builder, *p.shape) * (kExactLimit * kExactLimit);
  const Tensor lower = uniform(call.builder, *p.shape) * kExactLimit;
  const Tensor offset = apply(Fn::mod, apply(Fn::mod, upper, range) - lower, range);
  return cast(offset + static_cast<double>(p.low),
              p.dtype == IntegerType::kInt64 ? DType::kInt64 : DType::kInt32);
}

struct CategoryParams {
  Shape shape;
  bool get_prob = false;
  DType dtype = DType::kInt32;
};

/// For each target, how many of the ascending `bounds` in its row it has reached, by bisection.
/// The last bound is never counted.
Tensor count_reached(Tensor bounds, Tensor targets) {
  const int64_t last = bounds.dim(1) - 1;
  int64_t step = 1;
  while (2 * step <= last) step *= 2;
  Tensor count =
      constant(bounds.builder(), 0, targets.shape(), position_type(bounds.dtype(), 2 * step));
  for (; step > 0; step /= 2) {
    const Tensor bound = take_along(bounds, count + static_cast<double>(step - 1), 1);
    count = apply(Fn::multiply_add, apply(Fn::lesser_equal, bound, targets),
                  static_cast<double>(step), count);
  }
  return apply(Fn::minimum, count, static_cast<double>(last));
}

Tensors draw_categories(const CategoryParams& p, Call& call) {
  const int64_t categories = call[0].dim(-1);
  require_room_for_positions(p.dtype, categories - 1);
  const int64_t rows = call[0].size() / categories;
  const Tensor weights = reshape(as_real(call[0]), {rows, categories});
  const Tensor bounds = running_sum(stop_gradient(weights), 1);
  const Tensor totals = slice_along(bounds, 1, categories - 1, 1);
  warn_if(1.0 - apply(Fn::greater_equal, weights, 0.0) * apply(Fn::greater, totals, 0.0),
          "Some probabilities are negative, NaN or all zero, so the draws mean nothing.");
  const Tensor chosen =
      count_reached(bounds, uniform(call.builder, {rows, element_count(p.shape)}) * totals);

  Shape shape = part_of(call[0].shape(), 0, call[0].rank() - 1);
  shape.insert(shape.end(), p.shape.begin(), p.shape.end());
  Tensors results = {cast(reshape(chosen, shape), p.dtype)};
  if (p.get_prob) {
    const Tensor log_chances = apply(Fn::log, take_along(weights, chosen, 1) / totals);
    results.push_back(cast(reshape(log_chances, shape), real_type(call[0].dtype())));
  }
  return results;
}

/// Equal keys keep their order, and a second round removes that bias.
Tensor shuffle_rows(const NoParams& /*p*/, Call& call) {
  Tensor x = call[0];
  for (int round = 0; round < 2; ++round) {
    x = take(x, sorting_order(uniform(call.builder, {x.dim(0)}), 0), 0);
  }
  return x;
}

}  // namespace

void declare_discrete_sampling(Registry& ops) {
  const Constraint limit = between(-kExactLimit, kExactLimit).required();
  ops.add<IntegerParams>("_random_randint",
                         "Draws whole numbers, all equally likely. The limits, and the distance "
                         "between them, can be at most 2^24 in size.")
      .alias("random_randint")
      .inputs({})
      .param("low", &IntegerParams::low, limit, "The least number.")
      .param("high", &IntegerParams::high, limit, "One more than the greatest number.")
      .param("shape", &IntegerParams::shape, at_least(1), "The dim of the result.")
      .ignored_param("ctx", ParamKind::kText)
      .param("dtype", &IntegerParams::dtype, one_of({"int32", "int64"}),
             "The storage type; `\"int32\"` by default.")
      .typing(Typing::kOwn)
      .random()
      .define(draw_integers);

  ops.add<CategoryParams>("_sample_multinomial",
                          "Draws categories with given probabilities. They count from 0.")
      .alias("sample_multinomial")
      .inputs({{"data",
                "Probabilities along the first dimension. They are divided by their sum, so any "
                "weights serve."}})
      .param("shape", &CategoryParams::shape, at_least(1),
             "The dim of each distribution's draws, which replaces the first dimension of `data`. "
             "Without it there is one draw for each.")
      .param("get_prob", &CategoryParams::get_prob, any_value(),
             "Whether to also give the log probability of each draw, which has a gradient.")
      .param("dtype", &CategoryParams::dtype,
             one_of({"float32", "float64", "float16", "uint8", "int32"}), "The draws' type.")
      .outputs([](const CategoryParams& p) {
        using Names = std::vector<std::string>;
        return p.get_prob ? Names{"output0", "output1"} : Names{"output"};
      })
      .typing(Typing::kOwn)
      .random()
      .define(draw_categories);

  ops.add("_shuffle", "Puts the samples, along the last dimension, in a random order.")
      .alias("shuffle")
      .same_shapes()
      .random()
      .typing(Typing::kOwn)
      .define(shuffle_rows);
}

}  // namespace mx
