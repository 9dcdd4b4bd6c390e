#include <limits>

#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct SoftmaxParams {
  int64_t axis = -1;
  std::optional<double> temperature;
  std::optional<DType> dtype;
  std::optional<bool> use_length = false;

  bool has_length() const { return use_length.value_or(false); }
};

void softmax_shapes(const SoftmaxParams& p, ShapeQuery& query) {
  share_shape_with_output(query);
  const ShapeQuery::Known& data = query.inputs[0];
  if (!data || query.inputs.size() < 2) return;
  query.require(1, without_axes(*data, {resolve_axis(p.axis, static_cast<int>(data->size()))}));
}

Tensor masked_softmax(Tensor x, Tensor length, int axis) {
  Shape per_slice = x.shape();
  per_slice[axis] = 1;
  Shape along(x.rank(), 1);
  along[axis] = x.dim(axis);
  const Tensor inside =
      apply(Fn::lesser, reshape(iota(x.builder(), x.dim(axis), length.dtype()), along),
            reshape(apply(Fn::trunc, length), per_slice));
  // Not -Inf, which would make NaN of a slice of length zero.
  const double lowest = x.dtype() == DType::kFloat64 ? std::numeric_limits<double>::lowest()
                                                     : std::numeric_limits<float>::lowest();
  return where(inside, softmax(where(inside, x, lowest), axis), 0.0);
}

enum class Variant { kSoftmax, kLogSoftmax, kSoftmin };

template <Variant kVariant>
Tensor softmax_along_axis(const SoftmaxParams& p, Call& call) {
  if (p.temperature == 0.0) fail(ErrorKind::kArgument, "`temperature` must not be 0.");
  if (kVariant != Variant::kSoftmax && p.has_length()) {
    fail(ErrorKind::kUnsupported, "`use_length` works with `softmax` only.");
  }
  Tensor x = as_real(call[0]);
  if (kVariant == Variant::kSoftmin) x = -x;
  if (p.temperature) x = x / *p.temperature;
  const int axis = resolve_axis(p.axis, x.rank());
  const Tensor y = p.has_length() ? masked_softmax(x, call[1], axis)
                                  : softmax(x, axis, kVariant == Variant::kLogSoftmax);
  return cast(y, p.dtype.value_or(real_type(call[0].dtype())));
}

Declaration<SoftmaxParams> add_softmax(Registry& ops, const char* name, const char* help,
                                       const char* use_length_help) {
  using P = SoftmaxParams;
  return ops.add<P>(name, help)
      .param("axis", &P::axis, any_value(), MX_AXIS_HELP("The axis of the classes."))
      .param("temperature", &P::temperature, any_value(), "A number to divide `data` by first.")
      .param("dtype", &P::dtype, one_of({"float32", "float64", "float16"}),
             "The type of the result, if not that of `data`.")
      .param("use_length", &P::use_length, any_value(), use_length_help)
      .shapes(softmax_shapes)
      .typing(Typing::kOwn);
}

enum class SoftmaxMode { kChannel, kInstance };

struct SoftmaxActivationParams {
  SoftmaxMode mode = SoftmaxMode::kInstance;
};

Tensor softmax_activation(const SoftmaxActivationParams& p, Call& call) {
  const Tensor x = call[0];
  if (p.mode == SoftmaxMode::kInstance) return softmax(x, -1);
  require_rank("data", x.shape(), 2);
  return softmax(x, 1);
}

}  // namespace

void declare_softmax(Registry& ops) {
  add_softmax(ops, "softmax",
              "Turns scores into probabilities along one axis. It computes "
              "`exp(x) / sum(exp(x))`, by default for each column. It is not a loss: for that, "
              "use `SoftmaxOutput`.",
              "Whether to use `length`.")
      .inputs(
          {{"data", "The scores."},
           index_input(
               "length",
               "With `use_length`, how many scores of each slice count; the rest give 0. It has "
               "the dim of `data` without `axis`.")})
      .input_count([](const SoftmaxParams& p) { return p.has_length() ? 2 : 1; })
      .define(softmax_along_axis<Variant::kSoftmax>);

  add_softmax(ops, "log_softmax",
              "The logarithm of the softmax. It stays accurate where probabilities are tiny.",
              "Must be `FALSE`.")
      .define(softmax_along_axis<Variant::kLogSoftmax>);

  add_softmax(ops, "softmin", "The softmax of `-data`, which favours the lowest scores.",
              "Must be `FALSE`.")
      .define(softmax_along_axis<Variant::kSoftmin>);

  ops.add<SoftmaxActivationParams>(
         "SoftmaxActivation",
         "A softmax over each column or over channels. Older models use it in place of `softmax`.")
      .param("mode", &SoftmaxActivationParams::mode, one_of({"channel", "instance"}),
             "`\"instance\"` normalises along the first dimension, and `\"channel\"` "
             "along the last dimension but one.")
      .same_shapes()
      .define(softmax_activation);
}

}  // namespace mx
