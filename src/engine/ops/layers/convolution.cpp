#include <algorithm>
#include <utility>

#include "ops/common.h"
#include "ops/layers/window.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct ConvolutionParams : WindowParams {
  int64_t filters = 0;
  int64_t groups = 1;
  bool no_bias = false;
};

void filter_shapes(const ConvolutionParams& p, ShapeQuery& query, bool is_transposed) {
  if (p.filters % p.groups != 0) {
    fail(ErrorKind::kArgument, "`num_filter` is ", p.filters,
         ", which is not a multiple of `num_group` (", p.groups, ").");
  }
  if (!p.no_bias) query.require(2, {p.filters}, text("`num_filter` is ", p.filters));
  const ShapeQuery::Known& data = query.inputs[0];
  if (!data) return;
  check_images(p, *data);
  const int64_t channels = p.is_channels_last() ? data->back() : (*data)[1];
  if (channels % p.groups != 0) {
    fail(ErrorKind::kShape, "`data` has ", channels,
         " channels, which is not a multiple of `num_group` (", p.groups, ").");
  }
  Shape weight = p.kernel;
  weight.insert(p.is_channels_last() ? weight.end() : weight.begin(),
                (is_transposed ? p.filters : channels) / p.groups);
  weight.insert(weight.begin(), is_transposed ? channels : p.filters);
  query.require(1, weight, text("`data` with ", channels, " channels needs dim ", weight));
}

Tensor channels_first_weight(const ConvolutionParams& p, Tensor weight) {
  return p.is_channels_last() ? move_axis(weight, weight.rank() - 1, 1) : weight;
}

Tensor convolution(const ConvolutionParams& p, Call& call) {
  const Tensor x = to_channels_last(p, call[0]);
  const Tensor weight = channels_first_weight(p, call[1]);
  Convolution pass;
  pass.window = slide_window(p, x.shape(), Convention::kValid);
  pass.in_channels = x.dim(-1);
  pass.out_channels = p.filters;
  pass.groups = p.groups;
  Tensor y = convolve(pass, x, weight, windowed_shape(pass.window, x.rank(), p.filters));
  if (!p.no_bias) y = y + call[2];
  return from_channels_last(p, y);
}

struct DeconvolutionParams : ConvolutionParams {
  DeconvolutionParams() { no_bias = true; }
  Shape adjustment;
  Shape target;
};

/// All that the filters touch when they are laid at each pixel of `image`.
Shape covered_image(const WindowParams& p, const Shape& image) {
  const Shape stride = per_axis("stride", p.stride, p.kernel, 1);
  const Shape dilate = per_axis("dilate", p.dilate, p.kernel, 1);
  Shape covered;
  for (size_t i = 0; i < image.size(); ++i) {
    covered.push_back(element_count({image[i] - 1, stride[i]}) + dilate[i] * (p.kernel[i] - 1) + 1);
  }
  return covered;
}

/// Sets the padding and the adjustment that cut `covered` down to the target.
void aim_at_target(DeconvolutionParams& p, const Shape& covered) {
  const Shape target = per_axis("target_shape", p.target, p.kernel, 0);
  for (size_t i = 0; i < covered.size(); ++i) {
    const int64_t excess = covered[i] - target[i];
    if (target[i] == 0 || excess < 0 || excess % 2 >= p.stride[i]) {
      fail(ErrorKind::kShape, "The filters cover ", covered,
           ", which cannot be cut to a `target_shape` of ", target,
           excess < 0 || target[i] == 0 ? "." : ": with a stride of 1, both ends lose the same.");
    }
    p.pad[i] = ceil_div(excess, 2);
    p.adjustment[i] = excess % 2;
  }
}

Tensor deconvolution(const DeconvolutionParams& given, Call& call) {
  DeconvolutionParams p = given;
  p.stride = per_axis("stride", p.stride, p.kernel, 1);
  p.pad = per_axis("pad", p.pad, p.kernel, 0);
  p.adjustment = per_axis("adj", p.adjustment, p.kernel, 0);
  const Tensor x = to_channels_last(p, call[0]);
  const Shape covered = covered_image(p, part_of(x.shape(), 1, x.rank() - 1));
  if (std::any_of(p.target.begin(), p.target.end(), [](int64_t side) { return side > 0; })) {
    aim_at_target(p, covered);
  }
  Shape result{x.dim(0)};
  for (size_t i = 0; i < covered.size(); ++i) {
    if (p.adjustment[i] >= p.stride[i]) {
      fail(ErrorKind::kArgument, "`adj` must be less than `stride` along each dimension.");
    }
    result.push_back(covered[i] - 2 * p.pad[i] + p.adjustment[i]);
    if (result.back() < 1) {
      fail(ErrorKind::kShape, "The filters cover only ", covered,
           ", of which `pad` leaves nothing.");
    }
  }
  result.push_back(p.filters);
  Tensor y = deconvolve(p, x, channels_first_weight(p, call[1]), p.groups, std::move(result));
  if (!p.no_bias) y = y + call[2];
  return from_channels_last(p, y);
}

template <class P>
Declaration<P> add_filter_layer(Registry& ops, const char* name, const char* help,
                                const char* weight_help) {
  return ops.add<P>(name, help)
      .inputs({{"data", "The input, such as images of dim `c(width, height, channels, samples)`."},
               {"weight", weight_help},
               {"bias", "A vector of length `num_filter`."}})
      .input_count([](const P& p) { return p.no_bias ? 2 : 3; })
      .param("kernel", &P::kernel, count_from(1).required(),
             "The size of a filter: `width`, `c(width, height)` or `c(width, height, depth)`.")
      .param("stride", &P::stride, count_from(1), kStrideHelp)
      .param("dilate", &P::dilate, count_from(1), kDilateHelp);
}

/// The parameters that follow those of the window.
template <class P>
Declaration<P> add_channel_params(Declaration<P> op) {
  return op
      .param("num_filter", &P::filters, count_from(1).required(),
             "The number of filters, and so of output channels.")
      .param("num_group", &P::groups, count_from(1),
             "Divides the channels and the filters into this many independent groups.")
      .ignored_param("workspace", ParamKind::kInteger)
      .param("no_bias", &P::no_bias, any_value(), "Whether to leave out the bias.")
      .ignored_param("cudnn_tune", ParamKind::kText)
      .ignored_param("cudnn_off", ParamKind::kBool)
      .param("layout", &P::layout, one_of({"NCDHW", "NCHW", "NCW", "NDHWC", "NHWC"}),
             "The dimensions of `data`, from R's last to its first. With a layout that ends in "
             "C, channels are the first dimension of `data`, `weight` and the result.");
}

void add_convolution(Registry& ops, const char* name, const char* help) {
  using P = ConvolutionParams;
  add_channel_params(
      add_filter_layer<P>(ops, name, help,
                          "The filters, of dim `c(kernel, channels / num_group, num_filter)`.")
          .param("pad", &P::pad, count_from(0), kZeroPadHelp))
      .shapes([](const P& p, ShapeQuery& query) { filter_shapes(p, query, false); })
      .define(convolution);
}

}  // namespace

void declare_convolution(Registry& ops) {
  add_convolution(ops, "Convolution",
                  "A convolution layer in one, two or three dimensions. It slides `num_filter` "
                  "filters over `data`, without flipping them. Images of dim "
                  "`c(width, height, channels, samples)` give a result with `num_filter` channels, "
                  "where each side becomes "
                  "`floor((side + 2 * pad - dilate * (kernel - 1) - 1) / stride) + 1`.");
  add_convolution(ops, "Convolution_v1",
                  "The convolution layer of older models. See `Convolution`.");

  using P = DeconvolutionParams;
  add_channel_params(
      add_filter_layer<P>(ops, "Deconvolution",
                          "A transposed convolution layer in one, two or three dimensions. Each "
                          "pixel of `data` adds a scaled copy of the filters to the result, where "
                          "each side becomes "
                          "`(side - 1) * stride + dilate * (kernel - 1) + 1 - 2 * pad + adj`.",
                          "The filters, of dim `c(kernel, num_filter / num_group, channels)`.")
          .param("pad", &P::pad, count_from(0),
                 "How much to cut from both ends of each dimension; nothing by default.")
          .param("adj", &P::adjustment, count_from(0),
                 "How much to add at the end of each dimension, which is less than `stride`.")
          .param("target_shape", &P::target, count_from(0),
                 "The size of the result's images, which then decides `pad` and `adj`."))
      .shapes([](const P& p, ShapeQuery& query) { filter_shapes(p, query, true); })
      .define(deconvolution);
}

}  // namespace mx
