// Operators that draw random numbers.

#include "ops/common.h"
#include "ops/dropout.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct SampleParams {
  std::optional<Shape> shape;
  std::optional<DType> dtype;
};

struct UniformParams : SampleParams {
  double low = 0;
  double high = 1;
};

struct NormalParams : SampleParams {
  double mean = 0;
  double sd = 1;
};

Tensor sample(const SampleParams& p, Builder& builder, Random::Kind kind, double scale,
              double offset) {
  if (!p.shape || p.shape->empty()) fail(ErrorKind::kArgument, "`shape` is needed.");
  const Tensor values = apply(Fn::multiply_add, random(builder, kind, *p.shape), scale, offset);
  return cast(values, p.dtype.value_or(DType::kFloat32));
}

/// Adds what follows the parameters of the distribution.
template <class Params>
Declaration<Params> as_sampler(Declaration<Params> op) {
  return op.inputs({})
      .param("shape", &Params::shape, at_least(1), "The dim of the result.")
      .ignored_param("ctx", ParamKind::kText)
      .param("dtype", &Params::dtype, one_of({"float32", "float64", "float16"}),
             "The storage type; `\"float32\"` by default.")
      .handles_dtypes()
      .random();
}

enum class DropoutMode { kAlways, kTraining };

struct DropoutParams {
  double rate = 0.5;
  DropoutMode mode = DropoutMode::kTraining;
  Shape axes;
};

Tensor dropout(const DropoutParams& p, Call& call) {
  const Tensor x = call[0];
  Shape mask = x.shape();
  for (int64_t axis : p.axes) mask[resolve_axis(axis, x.rank())] = 1;
  if (p.rate == 0 || (!call.training && p.mode == DropoutMode::kTraining)) return x;
  return drop_out(x, p.rate, mask);
}

}  // namespace

void declare_sampling(Registry& ops) {
  as_sampler(ops.add<UniformParams>("_random_uniform", "Draws from a uniform distribution.")
                 .param("low", &UniformParams::low, any_value(), "The lower limit.")
                 .param("high", &UniformParams::high, any_value(), "The upper limit."))
      .alias("random_uniform")
      .alias("uniform")
      .define([](const UniformParams& p, Call& call) {
        return sample(p, call.builder, Random::Kind::kUniform, p.high - p.low, p.low);
      });

  as_sampler(ops.add<NormalParams>("_random_normal", "Draws from a normal distribution.")
                 .param("loc", &NormalParams::mean, any_value(), "The mean.")
                 .param("scale", &NormalParams::sd, at_least(0), "The standard deviation."))
      .alias("normal")
      .alias("random_normal")
      .define([](const NormalParams& p, Call& call) {
        return sample(p, call.builder, Random::Kind::kNormal, p.sd, p.mean);
      });

  ops.add<DropoutParams>("Dropout",
                         "Sets random elements to zero in training. The others are divided by "
                         "`1 - p`, which keeps the mean. In prediction it passes `data` on.")
      .param("p", &DropoutParams::rate, between(0, 1), "The probability of dropping an element.")
      .param("mode", &DropoutParams::mode, one_of({"always", "training"}),
             "`\"always\"` drops elements in prediction too.")
      .param("axes", &DropoutParams::axes, any_value(),
             MX_AXIS_HELP("The axes along which elements share one draw."))
      .ignored_param("cudnn_off", ParamKind::kBool)
      .same_shapes()
      .random()
      .define(dropout);
}

}  // namespace mx
