#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct BatchNormParams {
  double eps = 1e-3;
  double momentum = 0.9;
  bool fix_gamma = true;
  bool use_global_stats = false;
  bool output_mean_var = false;
  int64_t axis = 1;
  /// Kept for the files that MXNet loads.
  int64_t devices = 1;
  std::string key;
};

enum BatchNormInput { kData, kGamma, kBeta, kMovingMean, kMovingVariance };

void batch_norm_shapes(const BatchNormParams& p, ShapeQuery& query) {
  share_shape_with_output(query);
  const ShapeQuery::Known& data = query.inputs[kData];
  if (!data) return;
  const int64_t channels = (*data)[resolve_axis(p.axis, static_cast<int>(data->size()))];
  const std::string reason = text("`data` has ", channels, " channels");
  for (int input : {kGamma, kBeta, kMovingMean, kMovingVariance}) {
    query.require(input, {channels}, reason);
  }
}

/// One value for each channel.
struct Statistics {
  Tensor mean;
  Tensor variance;
  Tensor inverse_sd;
  /// inverse_sd times gamma.
  Tensor scale;
};

Statistics make_statistics(const BatchNormParams& p, Tensor mean, Tensor variance, Tensor gamma) {
  const Tensor inverse_sd = apply(Fn::rsqrt, variance + p.eps);
  return {mean, variance, inverse_sd, p.fix_gamma ? inverse_sd : inverse_sd * gamma};
}

/// The statistics of this batch, which also move the stored ones.
Statistics observe(const BatchNormParams& p, Call& call, Tensor x) {
  const auto [kept_mean, kept_variance] = moments(x, 0, x.rank() - 1);
  const Tensor mean = reshape(kept_mean, {x.dim(-1)});
  const Tensor variance = reshape(kept_variance, {x.dim(-1)});
  const double rate = 1 - p.momentum;
  call.update(kMovingMean, call[kMovingMean] * p.momentum + mean * rate);
  call.update(kMovingVariance, call[kMovingVariance] * p.momentum + variance * rate);
  return make_statistics(p, mean, variance, call[kGamma]);
}

/// The gradients of x, gamma and beta, in two passes over x. `s` are the statistics of x itself.
Tensors batch_gradients(Tensor g, Tensor x, const Statistics& s, bool fix_gamma) {
  const Shape channels{x.dim(-1)};
  const auto [kept_sum, kept_centered] = centered_sums(g, x, s.mean, 0, x.rank() - 1);
  const Tensor beta_gradient = reshape(kept_sum, channels);
  const Tensor gamma_gradient = reshape(kept_centered, channels) * s.inverse_sd;
  const Tensor share = s.scale / -static_cast<double>(element_count(x.shape(), 0, x.rank() - 1));
  const Tensor slope = gamma_gradient * s.inverse_sd * share;
  const Tensor through_statistics =
      apply(Fn::multiply_add, x - s.mean, slope, beta_gradient * share);
  return {apply(Fn::multiply_add, g, s.scale, through_statistics),
          fix_gamma ? Tensor() : gamma_gradient, beta_gradient};
}

/// `spread` is the statistic that is reported beside the mean.
Tensors batch_norm(const BatchNormParams& p, Call& call, Tensor Statistics::*spread) {
  const int last = call[kData].rank() - 1;
  const int axis = resolve_axis(p.axis, last + 1);
  const Tensor x = move_axis(call[kData], axis, last);
  const bool uses_batch = call.training && !p.use_global_stats;
  const Statistics s =
      uses_batch ? observe(p, call, x)
                 : make_statistics(p, call[kMovingMean], call[kMovingVariance], call[kGamma]);
  Tensor y = apply(Fn::multiply_add, x - s.mean, s.scale, call[kBeta]);
  if (uses_batch) {
    y = with_gradient(y, {x, call[kGamma], call[kBeta]}, [x, s, fixed = p.fix_gamma](Tensor g) {
      return batch_gradients(g, x, s, fixed);
    });
  }
  y = move_axis(y, last, axis);
  if (p.output_mean_var) return {y, stop_gradient(s.mean), stop_gradient(s.*spread)};
  return {y};
}

std::vector<std::string> batch_norm_outputs(const BatchNormParams& p) {
  if (p.output_mean_var) return {"output", "mean", "var"};
  return {"output"};
}

Declaration<BatchNormParams> add_batch_norm(Registry& ops, const char* name, const char* help,
                                            const char* statistics_help) {
  using P = BatchNormParams;
  return ops.add<P>(name, help)
      .inputs(
          {{"data", "The input."},
           {"gamma", "The scale of each channel."},
           {"beta", "The offset of each channel."},
           {"moving_mean", "The moving average of each channel's mean.", Input::Role::kAuxiliary},
           {"moving_var", "The moving average of each channel's variance.",
            Input::Role::kAuxiliary}})
      .param("eps", &P::eps, at_least(0), "Added to the variance, to avoid dividing by zero.")
      .param("momentum", &P::momentum, any_value(),
             "The share of a moving average that each batch leaves in place.")
      .param("fix_gamma", &P::fix_gamma, any_value(),
             "Whether to use 1 for `gamma`, which then gets no gradient.")
      .param("use_global_stats", &P::use_global_stats, any_value(),
             "Whether training too uses the moving averages, and leaves them as they are.")
      .param("output_mean_var", &P::output_mean_var, any_value(), statistics_help)
      .outputs(batch_norm_outputs)
      .shapes(batch_norm_shapes);
}

}  // namespace

void declare_batch_normalization(Registry& ops) {
  using P = BatchNormParams;
  add_batch_norm(
      ops, "BatchNorm",
      "Batch normalisation. Each channel becomes "
      "`(x - mean) / sqrt(var + eps) * gamma + beta`. Training uses the mean and the "
      "population variance of the batch, and keeps moving averages of them. Prediction "
      "uses those averages.",
      "Whether to return the mean and `1 / sqrt(var + eps)` as well. They carry no gradient.")
      .param("axis", &P::axis, any_value(), MX_AXIS_HELP("The axis of the channels."))
      .ignored_param("cudnn_off", ParamKind::kBool)
      .ignored_param("min_calib_range", ParamKind::kReal)
      .ignored_param("max_calib_range", ParamKind::kReal)
      .define([](const P& p, Call& call) { return batch_norm(p, call, &Statistics::inverse_sd); });

  add_batch_norm(ops, "BatchNorm_v1", "The batch normalisation of older models. See `BatchNorm`.",
                 "Whether to return the mean and the variance as well. They carry no gradient.")
      .define([](const P& p, Call& call) { return batch_norm(p, call, &Statistics::variance); });

  add_batch_norm(ops, "_contrib_SyncBatchNorm",
                 "The batch normalisation of models that were trained on several GPUs. It is "
                 "`BatchNorm`, so in training each device normalises its own part of a batch.",
                 "Whether to return the mean and the variance as well. They carry no gradient.")
      .param("ndev", &P::devices, any_value(), "The number of devices. Only MXNet reads it.")
      .param("key", &P::key, required(), "A name for the layer. Only MXNet reads it.")
      .define([](const P& p, Call& call) { return batch_norm(p, call, &Statistics::variance); });
}

}  // namespace mx
