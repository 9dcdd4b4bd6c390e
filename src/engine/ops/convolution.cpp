#include "ops/common.h"
#include "ops/registry.h"
#include "ops/window.h"

namespace mx {
namespace {

struct ConvolutionParams : WindowParams {
  int64_t filters = 0;
  int64_t groups = 1;
  bool no_bias = false;
};

void convolution_shapes(const ConvolutionParams& p, ShapeQuery& query) {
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
  weight.insert(p.is_channels_last() ? weight.end() : weight.begin(), channels / p.groups);
  weight.insert(weight.begin(), p.filters);
  query.require(1, weight, text("`data` with ", channels, " channels needs dim ", weight));
}

Tensor convolution(const ConvolutionParams& p, Call& call) {
  const Tensor x = to_channels_last(p, call[0]);
  const Tensor weight = p.is_channels_last() ? move_axis(call[1], x.rank() - 1, 1) : call[1];
  Convolution pass;
  pass.window = slide_window(p, x.shape(), Convention::kValid);
  pass.in_channels = x.dim(-1);
  pass.out_channels = p.filters;
  pass.groups = p.groups;
  Tensor y = convolve(pass, x, weight, windowed_shape(pass.window, x.rank(), p.filters));
  if (!p.no_bias) y = y + call[2];
  return from_channels_last(p, y);
}

}  // namespace

void declare_convolution(Registry& ops) {
  using P = ConvolutionParams;
  ops.add<P>("Convolution",
             "A convolution layer in one, two or three dimensions. It slides `num_filter` filters "
             "over `data`, without flipping them. Images of dim "
             "`c(width, height, channels, samples)` give a result with `num_filter` channels, "
             "where each side becomes "
             "`floor((side + 2 * pad - dilate * (kernel - 1) - 1) / stride) + 1`.")
      .inputs({{"data", "The input, such as images of dim `c(width, height, channels, samples)`."},
               {"weight", "The filters, of dim `c(kernel, channels / num_group, num_filter)`."},
               {"bias", "A vector of length `num_filter`."}})
      .input_count([](const P& p) { return p.no_bias ? 2 : 3; })
      .param("kernel", &P::kernel, count_from(1).required(),
             "The size of a filter: `width`, `c(width, height)` or `c(width, height, depth)`.")
      .param("stride", &P::stride, count_from(1),
             "The step along each dimension of `kernel`; 1 by default.")
      .param("dilate", &P::dilate, count_from(1),
             "The distance between a filter's taps along each dimension; 1 by default.")
      .param("pad", &P::pad, count_from(0),
             "How many zeros to add at both ends of each dimension; none by default.")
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
             "C, channels are the first dimension of `data`, `weight` and the result.")
      .shapes(convolution_shapes)
      .define(convolution);
}

}  // namespace mx
