// Normalisations in which each sample stands alone, so training and prediction are alike.

#include <algorithm>
#include <numeric>

#include "ir/layout.h"
#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

/// The statistics keep their axes, and carry no gradient.
struct Standardized {
  Tensor scores;
  Tensor mean;
  Tensor sd;
};

/// Over the axes in [begin, end).
Standardized standardize(Tensor x, int begin, int end, double eps) {
  const auto statistics = moments(x, begin, end);
  const Tensor mean = statistics.first;
  const Tensor sd = apply(Fn::sqrt, statistics.second + eps);
  const Tensor scale = apply(Fn::reciprocal, sd);
  const auto gradient = [=](Tensor g) {
    const auto [total, centered] = centered_sums(g, x, mean, begin, end);
    const Tensor share = scale / -static_cast<double>(element_count(x.shape(), begin, end));
    const Tensor through_statistics =
        apply(Fn::multiply_add, x - mean, centered * scale * scale * share, total * share);
    return Tensors{apply(Fn::multiply_add, g, scale, through_statistics)};
  };
  return {with_gradient((x - mean) * scale, {x}, gradient), stop_gradient(mean), stop_gradient(sd)};
}

/// `scores` times gamma plus beta, which run along `axis`.
Tensor rescale(Tensor scores, const Call& call, int axis) {
  Shape along(scores.rank() - axis, 1);
  along[0] = scores.dim(axis);
  const Tensor gamma = reshape(call[1], along);
  const Tensor beta = reshape(call[2], along);
  const Tensor y = apply(Fn::multiply_add, scores, gamma, beta);
  if (axis == 0 || along.size() > 1) return y;
  // Along the last axis, one pass gives the gradients of both gamma and beta.
  return with_gradient(y, {scores, gamma, beta}, [=](Tensor g) {
    const auto [to_beta, to_gamma] = centered_sums(g, scores, constant_like(gamma, 0), 0, axis);
    return Tensors{g * gamma, to_gamma, to_beta};
  });
}

struct NormParams {
  int64_t axis = -1;
  int64_t groups = 1;
  double eps = 1e-5;
  bool output_mean_var = false;
};

std::vector<std::string> norm_outputs(const NormParams& p) {
  if (p.output_mean_var) return {"output", "mean", "std"};
  return {"output"};
}

void require_gamma_and_beta(ShapeQuery& query, int64_t length, const std::string& reason) {
  query.require(1, {length}, reason);
  query.require(2, {length}, reason);
}

void layer_norm_shapes(const NormParams& p, ShapeQuery& query) {
  share_shape_with_output(query);
  const ShapeQuery::Known& data = query.inputs[0];
  if (!data) return;
  const int64_t length = (*data)[resolve_axis(p.axis, static_cast<int>(data->size()))];
  require_gamma_and_beta(query, length, text("`data` has length ", length, " along `axis`"));
}

Tensors layer_norm(const NormParams& p, Call& call) {
  const int axis = resolve_axis(p.axis, call[0].rank());
  const Standardized s = standardize(call[0], axis, axis + 1, p.eps);
  const Tensor y = rescale(s.scores, call, axis);
  if (p.output_mean_var) return {y, s.mean, s.sd};
  return {y};
}

void group_norm_shapes(const NormParams& p, ShapeQuery& query) {
  share_shape_with_output(query);
  require_gamma_and_beta(query, p.groups, text("`num_groups` is ", p.groups));
}

Tensors group_norm(const NormParams& p, Call& call) {
  const Tensor x = call[0];
  require_rank("data", x.shape(), 3);
  if (x.dim(1) % p.groups != 0) {
    fail(ErrorKind::kShape, "`data` has ", x.dim(1),
         " channels, which is not a multiple of `num_groups` (", p.groups, ").");
  }
  const Shape groups{x.dim(0), p.groups};
  const Tensor grouped = reshape(x, {groups[0], groups[1], x.size() / element_count(groups)});
  const Standardized s = standardize(grouped, 2, 3, p.eps);
  const Tensor y = reshape(rescale(s.scores, call, 1), x.shape());
  if (p.output_mean_var) return {y, reshape(s.mean, groups), reshape(s.sd, groups)};
  return {y};
}

struct InstanceNormParams {
  double eps = 1e-3;
};

void instance_norm_shapes(const InstanceNormParams&, ShapeQuery& query) {
  share_shape_with_output(query);
  const ShapeQuery::Known& data = query.inputs[0];
  if (!data) return;
  require_rank("data", *data, 3);
  require_gamma_and_beta(query, (*data)[1], text("`data` has ", (*data)[1], " channels"));
}

Tensor instance_norm(const InstanceNormParams& p, Call& call) {
  const Tensor x = call[0];
  const int rank = x.rank();
  if (!hides_channels_last(x)) return rescale(standardize(x, 2, rank, p.eps).scores, call, 1);
  const Tensor scores = standardize(to_channels_last(x, rank), 1, rank - 1, p.eps).scores;
  return to_channels_first(rescale(scores, call, rank - 1));
}

enum class L2Mode { kChannel, kInstance, kSpatial };

struct L2Params {
  double eps = 1e-10;
  L2Mode mode = L2Mode::kInstance;
};

Tensor l2_normalization(const L2Params& p, Call& call) {
  const Tensor x = call[0];
  require_rank("data", x.shape(), p.mode == L2Mode::kSpatial ? 3 : 2);
  Shape axes;
  if (p.mode != L2Mode::kSpatial) axes.push_back(1);
  for (int axis = 2; p.mode != L2Mode::kChannel && axis < x.rank(); ++axis) axes.push_back(axis);
  return x * apply(Fn::rsqrt, sum(x * x, axes) + p.eps);
}

struct LrnParams {
  double alpha = 1e-4;
  double beta = 0.75;
  double offset = 2;
  int64_t size = 1;
};

Tensor local_response_norm(const LrnParams& p, Call& call) {
  const Tensor x = call[0];
  require_rank("data", x.shape(), 2);
  if (p.size % 2 == 0) fail(ErrorKind::kArgument, "`nsize` must be odd, not ", p.size, ".");
  // The window slides over the channels, so the pixels take the place of a pooling's channels.
  Pool neighbours{Pool::Kind::kSum, {}, element_count(x.shape(), 2, x.rank())};
  Window& window = neighbours.window;
  window.batch = x.dim(0);
  window.input[2] = window.output[2] = x.dim(1);
  window.pad[2] = std::min(p.size / 2, x.dim(1) - 1);
  window.kernel[2] = 2 * window.pad[2] + 1;
  const Tensor energy = apply(Fn::multiply_add, pool(neighbours, x * x, x.shape()),
                              p.alpha / static_cast<double>(p.size), p.offset);
  // Unlike a power's, this gradient needs no second power.
  return x * apply(Fn::exp, apply(Fn::log, energy) * -p.beta);
}

struct MomentsParams {
  std::optional<Shape> axes;
  bool keepdims = false;
};

Tensors mean_and_variance(const MomentsParams& p, Call& call) {
  const Tensor x = call[0];
  Shape axes = resolve_axes(p.axes.value_or(Shape{}), x.rank(), "axes");
  if (axes.empty()) {
    axes.resize(x.rank());
    std::iota(axes.begin(), axes.end(), 0);
  }
  const Tensor total = sum(x, axes);
  const int64_t count = x.size() / total.size();
  const Tensor mean = total / static_cast<double>(count);
  const Tensor squares = sum(apply(Fn::square, x - mean), axes);
  const Shape shape = p.keepdims ? mean.shape() : without_axes(x.shape(), axes);
  return {reshape(mean, shape), reshape(squares / static_cast<double>(count), shape)};
}

constexpr const char* kEpsHelp = "Added to the variance, to avoid dividing by zero.";
constexpr const char* kStatisticsHelp =
    "Whether to return the mean and `sqrt(var + eps)` as well. They carry no gradient.";

std::vector<Input> scaled_inputs(const char* each) {
  return {{"data", "The input."},
          {"gamma", text("The scale of each ", each, ".")},
          {"beta", text("The offset of each ", each, ".")}};
}

void declare_standardizations(Registry& ops) {
  using P = NormParams;
  ops.add<P>("LayerNorm",
             "Layer normalisation. Each vector along `axis` becomes "
             "`(x - mean) / sqrt(var + eps) * gamma + beta`, with its own mean and population "
             "variance.")
      .inputs(scaled_inputs("position along `axis`"))
      .param("axis", &P::axis, any_value(), MX_AXIS_HELP("The axis to normalise along."))
      .param("eps", &P::eps, at_least(0), kEpsHelp)
      .param("output_mean_var", &P::output_mean_var, any_value(), kStatisticsHelp)
      .outputs(norm_outputs)
      .shapes(layer_norm_shapes)
      .define(layer_norm);

  ops.add<P>("GroupNorm",
             "Group normalisation. Each group of channels in each sample becomes "
             "`(x - mean) / sqrt(var + eps) * gamma + beta`, with its own mean and population "
             "variance.")
      .inputs(scaled_inputs("group"))
      .param("num_groups", &P::groups, count_from(1), "The number of groups of adjacent channels.")
      .param("eps", &P::eps, at_least(0), kEpsHelp)
      .param("output_mean_var", &P::output_mean_var, any_value(), kStatisticsHelp)
      .outputs(norm_outputs)
      .shapes(group_norm_shapes)
      .define(group_norm);

  ops.add<InstanceNormParams>("InstanceNorm",
                              "Instance normalisation. Each channel of each sample becomes "
                              "`(x - mean) / sqrt(var + eps) * gamma + beta`, with its own mean "
                              "and population variance.")
      .inputs(scaled_inputs("channel"))
      .param("eps", &InstanceNormParams::eps, at_least(0), kEpsHelp)
      .shapes(instance_norm_shapes)
      .define(instance_norm);
}

}  // namespace

void declare_sample_normalization(Registry& ops) {
  declare_standardizations(ops);

  ops.add<L2Params>("L2Normalization",
                    "Scales vectors to length 1. It computes `x / sqrt(sum(x^2) + eps)`.")
      .param("eps", &L2Params::eps, at_least(0), "Added to the sum, to avoid dividing by zero.")
      .param("mode", &L2Params::mode, one_of({"channel", "instance", "spatial"}),
             "What a vector is: the channels of one pixel, a whole sample, or the pixels of one "
             "channel.")
      .same_shapes()
      .define(l2_normalization);

  ops.add<LrnParams>("LRN",
                     "Local response normalisation. It divides each value by "
                     "`(knorm + alpha * s / nsize)^beta`, where `s` sums the squares of the same "
                     "pixel in the `nsize` channels around it.")
      .inputs({{"data", "The input, such as images of dim `c(width, height, channels, samples)`."}})
      .param("alpha", &LrnParams::alpha, any_value(), "The weight of the squares.")
      .param("beta", &LrnParams::beta, any_value(), "The power.")
      .param("knorm", &LrnParams::offset, any_value(), "The constant term.")
      .param("nsize", &LrnParams::size, count_from(1).required(), "An odd number of channels.")
      .same_shapes()
      .define(local_response_norm);

  ops.add<MomentsParams>("moments", "The mean and the population variance along some axes.")
      .param("axes", &MomentsParams::axes, any_value(),
             MX_AXIS_HELP("The axes to reduce; all by default."))
      .param("keepdims", &MomentsParams::keepdims, any_value(),
             "Whether reduced dimensions stay, with length 1.")
      .outputs([](const MomentsParams&) {
        return std::vector<std::string>{"output0", "output1"};
      })
      .define(mean_and_variance);
}

}  // namespace mx
