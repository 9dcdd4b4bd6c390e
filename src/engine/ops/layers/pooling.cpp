#include <algorithm>

#include "ops/common.h"
#include "ops/layers/images.h"
#include "ops/layers/window.h"
#include "ops/registry.h"

namespace mx {
namespace {

enum class PoolType { kAverage, kLp, kMax, kSum };

struct PoolingParams : WindowParams {
  PoolType type = PoolType::kMax;
  bool global = false;
  Convention convention = Convention::kValid;
  std::optional<int64_t> power;
  std::optional<bool> counts_padding;
};

/// One window that covers the whole image.
WindowParams global_window(const PoolingParams& p, const Shape& data) {
  const int rank = static_cast<int>(data.size());
  if (rank < 3 || rank > 5) {
    fail(ErrorKind::kShape, "`data` has dim ", data, ", but needs 3, 4 or 5 dimensions.");
  }
  WindowParams window;
  window.layout = p.layout;
  window.kernel = p.is_channels_last() ? part_of(data, 1, rank - 1) : part_of(data, 2, rank);
  return window;
}

WindowParams local_window(const PoolingParams& p) {
  if (p.kernel.empty()) fail(ErrorKind::kArgument, "Give `kernel`, or set `global_pool`.");
  const auto positive = [](int64_t value) { return value > 0; };
  if (!std::all_of(p.kernel.begin(), p.kernel.end(), positive)) {
    fail(ErrorKind::kArgument, "`kernel` must be at least 1 along each dimension.");
  }
  if (p.convention == Convention::kSame && std::any_of(p.pad.begin(), p.pad.end(), positive)) {
    fail(ErrorKind::kArgument, "`pad` must be 0 when `pooling_convention` is \"same\".");
  }
  return static_cast<const WindowParams&>(p);
}

Pool::Kind pool_kind(const PoolingParams& p) {
  if (p.type == PoolType::kMax) return Pool::Kind::kMax;
  if (p.type != PoolType::kAverage) return Pool::Kind::kSum;
  return p.counts_padding.value_or(true) ? Pool::Kind::kMean : Pool::Kind::kMeanInside;
}

/// The activation that made x and its input, if it keeps both the order of values and zero, which
/// is what an empty window gives.
std::optional<std::pair<Fn, Tensor>> rising_activation(Tensor x) {
  const Computation& computation = x.builder().computation();
  const int producer = computation.values[x.id()].producer;
  if (producer < 0 || !x.builder().rewrites().fusion) return std::nullopt;
  const Computation::Instruction& instruction = computation.instructions[producer];
  const Map* map = std::get_if<Map>(&instruction.primitive);
  if (!map || instruction.inputs.size() != 1) return std::nullopt;
  const Fn fn = map->steps[0].fn;
  if (fn != Fn::relu && fn != Fn::tanh) return std::nullopt;
  return std::pair{fn, Tensor(x.builder(), instruction.inputs[0])};
}

Tensor pool_images(const PoolingParams& p, const Window& window, Tensor x) {
  const Pool pooling{pool_kind(p), window, x.dim(-1)};
  const Shape result = windowed_shape(window, x.rank(), x.dim(-1));
  // After a maximum, the activation and its gradient see a fraction of the values.
  if (const auto activation = rising_activation(x); activation && p.type == PoolType::kMax) {
    return apply(activation->first, pool(pooling, activation->second, result));
  }
  if (p.type != PoolType::kLp || p.power == 1) return pool(pooling, x, result);
  if (!p.power) fail(ErrorKind::kArgument, "`p_value` is needed when `pool_type` is \"lp\".");
  if (p.power == 2) return finite_root(Fn::sqrt, pool(pooling, x * x, result));
  return finite_root(Fn::cbrt, pool(pooling, x * x * x, result));
}

Tensor pooling(const PoolingParams& p, Call& call) {
  const Shape& data = call[0].shape();
  const WindowParams geometry = p.global ? global_window(p, data) : local_window(p);
  check_images(geometry, data);
  const Tensor x = to_channels_last(p, call[0]);
  const Convention convention = p.global ? Convention::kValid : p.convention;
  return from_channels_last(p, pool_images(p, slide_window(geometry, x.shape(), convention), x));
}

struct OldPoolingParams : WindowParams {
  std::string type = "max";
  bool global = false;
  std::string convention = "valid";
};

Tensor old_pooling(const OldPoolingParams& old, Call& call) {
  PoolingParams p;
  p.kernel = old.kernel;
  p.stride = old.stride;
  const Shape& data = call[0].shape();
  const WindowParams geometry = old.global ? global_window(p, data) : local_window(p);
  check_images(geometry, data);
  const Shape pad = old.global ? Shape{} : per_axis("pad", old.pad, old.kernel, 0);
  const Tensor x = pad_channels_last(to_channels_last(p, call[0]), pad);
  p.type = old.type == "max" ? PoolType::kMax : PoolType::kSum;
  const Convention convention = old.convention == "full" ? Convention::kFull : Convention::kValid;
  Tensor y = pool_images(p, slide_window(geometry, x.shape(), convention), x);
  if (old.type == "avg") y = y / static_cast<double>(element_count(geometry.kernel));
  return from_channels_last(p, y);
}

void declare_old_pooling(Registry& ops) {
  using P = OldPoolingParams;
  ops.add<P>("Pooling_v1",
             "The pooling layer of older models. Unlike in `Pooling`, a maximum sees the padding "
             "as zeros, and an average always divides by `prod(kernel)`.")
      .param("kernel", &P::kernel, count_from(0), "The size of the window.")
      .param("pool_type", &P::type, one_of({"avg", "max", "sum"}), "The summary.")
      .param("global_pool", &P::global, any_value(), "Whether the window is the whole image.")
      .param("pooling_convention", &P::convention, one_of({"full", "valid"}),
             "Whether the number of windows is rounded up or down.")
      .param("stride", &P::stride, count_from(1), kStrideHelp)
      .param("pad", &P::pad, count_from(0), kZeroPadHelp)
      .define(old_pooling);
}

}  // namespace

void declare_pooling(Registry& ops) {
  using P = PoolingParams;
  ops.add<P>("Pooling",
             "A pooling layer in one, two or three dimensions. It slides a window over each "
             "channel of `data` and summarises what the window covers.")
      .inputs({{"data", "The input, such as images of dim `c(width, height, channels, samples)`."}})
      // Files often hold a kernel of zeros beside global_pool.
      .param("kernel", &P::kernel, count_from(0),
             "The size of the window: `width`, `c(width, height)` or `c(width, height, depth)`.")
      .param("pool_type", &P::type, one_of({"avg", "lp", "max", "sum"}),
             "The summary. `\"lp\"` is `sum(x^p_value)^(1 / p_value)`.")
      .param("global_pool", &P::global, any_value(),
             "Whether to use one window over the whole image, whatever `kernel`, `stride` and "
             "`pad` say.")
      .ignored_param("cudnn_off", ParamKind::kBool)
      .param("pooling_convention", &P::convention, one_of({"full", "same", "valid"}),
             "The size of the result. Each side is `(side + 2 * pad - kernel) / stride + 1`, "
             "rounded down for `\"valid\"` and up for `\"full\"`. For `\"same\"` it is "
             "`ceiling(side / stride)`, and the last windows overhang.")
      .param("stride", &P::stride, count_from(1), kStrideHelp)
      .param("pad", &P::pad, count_from(0),
             "How far windows may reach beyond both ends of each dimension; 0 by default.")
      .param("p_value", &P::power, between(1, 3), "The power for `\"lp\"` pooling.")
      .param("count_include_pad", &P::counts_padding, any_value(),
             "Whether an average counts the padding as zeros, as it does by default.")
      .param("layout", &P::layout, one_of({"NCDHW", "NCHW", "NCW", "NDHWC", "NHWC", "NWC"}),
             "The dimensions of `data`, from R's last to its first. With a layout that ends in "
             "C, channels are the first dimension.")
      .define(pooling);

  declare_old_pooling(ops);
}

}  // namespace mx
