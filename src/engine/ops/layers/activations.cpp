#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

enum class ActivationType { kRelu, kSigmoid, kSoftrelu, kSoftsign, kTanh };

struct ActivationParams {
  ActivationType type = ActivationType::kRelu;
};

Tensor activation(const ActivationParams& p, Call& call) {
  constexpr Fn kFunctions[] = {Fn::relu, Fn::sigmoid, Fn::softrelu, Fn::softsign, Fn::tanh};
  return apply(kFunctions[static_cast<int>(p.type)], call[0]);
}

enum class LeakyType { kElu, kGelu, kLeaky, kPrelu, kRrelu, kSelu };

struct LeakyParams {
  LeakyType type = LeakyType::kLeaky;
  double slope = 0.25;
  double lower = 0.125;
  double upper = 0.334;
};

void leaky_shapes(const LeakyParams& p, ShapeQuery& query) {
  share_shape_with_output(query);
  const ShapeQuery::Known& data = query.inputs[0];
  if (p.type != LeakyType::kPrelu || !data) return;
  const int64_t channels = data->size() > 1 ? (*data)[1] : 1;
  const ShapeQuery::Known& gamma = query.inputs[1];
  if (gamma == Shape{1} || gamma == data) return;
  query.require(1, {channels}, text("`data` has ", channels, " channels"));
}

Tensor leak(Tensor x, Operand slope) { return where(apply(Fn::greater, x, 0.0), x, x * slope); }

Tensor prelu(Tensor x, Tensor gamma) {
  if (gamma.size() == 1 || gamma.shape() == x.shape()) return leak(x, gamma);
  const int last = x.rank() - 1;
  return move_axis(leak(move_axis(x, 1, last), gamma), last, 1);
}

Tensor rrelu(const LeakyParams& p, Call& call) {
  if (!call.training) return leak(call[0], (p.lower + p.upper) / 2);
  const Tensor draws =
      random(call.builder, Random::Kind::kUniform, call[0].shape(), call[0].dtype());
  return leak(call[0], draws * (p.upper - p.lower) + p.lower);
}

Tensor elu(Tensor x, double alpha) {
  // Without the minimum, a large x would overflow the unused branch and put NaN in the gradient.
  return where(apply(Fn::greater, x, 0.0), x, alpha * apply(Fn::expm1, apply(Fn::minimum, x, 0.0)));
}

Tensor leaky_relu(const LeakyParams& p, Call& call) {
  constexpr double kSeluAlpha = 1.6732632423543772;
  constexpr double kSeluScale = 1.0507009873554805;
  const Tensor x = call[0];
  switch (p.type) {
    case LeakyType::kElu:
      return elu(x, p.slope);
    case LeakyType::kGelu:
      return apply(Fn::gelu, x);
    case LeakyType::kPrelu:
      return prelu(x, call[1]);
    case LeakyType::kRrelu:
      return rrelu(p, call);
    case LeakyType::kSelu:
      return kSeluScale * elu(x, kSeluAlpha);
    case LeakyType::kLeaky:
      break;
  }
  return leak(x, p.slope);
}

struct HardSigmoidParams {
  double slope = 0.2;
  double offset = 0.5;
};

Tensor hard_sigmoid(const HardSigmoidParams& p, Call& call) {
  // Unlike clip, this gives the two corners no gradient.
  const Tensor y = apply(Fn::relu, apply(Fn::multiply_add, call[0], p.slope, p.offset));
  return where(apply(Fn::greater_equal, y, 1.0), 1.0, y);
}

}  // namespace

void declare_activations(Registry& ops) {
  ops.add<ActivationParams>("Activation", "Applies an activation function to each element.")
      .param("act_type", &ActivationParams::type,
             one_of({"relu", "sigmoid", "softrelu", "softsign", "tanh"}).required(),
             "The function. `\"relu\"` is `pmax(x, 0)`, `\"sigmoid\"` is `plogis(x)`, "
             "`\"softrelu\"` is `log(1 + exp(x))` and `\"softsign\"` is `x / (1 + abs(x))`.")
      .same_shapes()
      .define(activation);

  ops.add<LeakyParams>("LeakyReLU",
                       "Activations that let negative values through.\n\n"
                       "For negative `x`:\n\n"
                       "* `\"leaky\"` gives `slope * x`.\n"
                       "* `\"prelu\"` gives `gamma * x`, and learns `gamma`.\n"
                       "* `\"rrelu\"` draws each slope between the bounds in training, and uses "
                       "their mean in prediction.\n"
                       "* `\"elu\"` gives `slope * (exp(x) - 1)`.\n\n"
                       "`\"selu\"` is 1.0507 times an `\"elu\"` of slope 1.6733, and `\"gelu\"` is "
                       "`x * pnorm(x)` for every `x`.")
      .inputs({{"data", "The input."},
               {"gamma",
                "For `\"prelu\"`, one slope for each channel (the last dimension but one). It may "
                "also be "
                "a single slope, or have the dim of `data`."}})
      .input_count([](const LeakyParams& p) { return p.type == LeakyType::kPrelu ? 2 : 1; })
      .param("act_type", &LeakyParams::type,
             one_of({"elu", "gelu", "leaky", "prelu", "rrelu", "selu"}), "The function.")
      .param("slope", &LeakyParams::slope, any_value(), "The slope for `\"leaky\"` and `\"elu\"`.")
      .param("lower_bound", &LeakyParams::lower, any_value(), "The least slope for `\"rrelu\"`.")
      .param("upper_bound", &LeakyParams::upper, any_value(), "The greatest slope for `\"rrelu\"`.")
      .shapes(leaky_shapes)
      .random()
      .define(leaky_relu);

  ops.add<HardSigmoidParams>("hard_sigmoid",
                             "A sigmoid made of straight lines. It limits `alpha * x + beta` to "
                             "the range from 0 to 1.")
      .param("alpha", &HardSigmoidParams::slope, any_value(), "The slope.")
      .param("beta", &HardSigmoidParams::offset, any_value(), "The value at 0.")
      .same_shapes()
      .define(hard_sigmoid);
}

}  // namespace mx
