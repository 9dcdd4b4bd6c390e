#include <algorithm>

#include "ir/positions.h"
#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

using Kind = Reduce::Kind;

constexpr const char* kAxesHelp = MX_AXIS_HELP("The axes to reduce; all by default.");
constexpr const char* kKeepHelp = "Whether reduced dimensions stay, with length 1.";

struct ReduceParams {
  std::optional<Shape> axes;
  bool keepdims = false;
  bool exclude = false;
};

Shape reduced_axes(const ReduceParams& p, int rank) {
  Shape named = resolve_axes(p.axes.value_or(Shape{}), rank, "axis");
  if (!named.empty() && !p.exclude) return named;
  Shape others;
  for (int axis = 0; axis < rank; ++axis) {
    if (std::count(named.begin(), named.end(), axis) == 0) others.push_back(axis);
  }
  return others;
}

/// Leaves the reduced axes with extent 1.
using Reduction = Tensor (*)(Tensor x, const Shape& axes);

Tensor run_reduction(const ReduceParams& p, Reduction reduction, Tensor x) {
  const Shape axes = reduced_axes(p, x.rank());
  const Tensor y = reduction(x, axes);
  return p.keepdims ? y : reshape(y, without_axes(x.shape(), axes));
}

template <Kind kKind>
Tensor plain(Tensor x, const Shape& axes) {
  return reduce(kKind, x, axes);
}

Tensor mean(Tensor x, const Shape& axes) {
  const Tensor total = sum(x, axes);
  const int64_t count = x.size() / total.size();
  return total / static_cast<double>(count);
}

Tensor nan_sum(Tensor x, const Shape& axes) {
  return sum(where(apply(Fn::is_nan, x), 0.0, x), axes);
}

Tensor nan_product(Tensor x, const Shape& axes) {
  return reduce(Kind::kProduct, where(apply(Fn::is_nan, x), 1.0, x), axes);
}

Declaration<ReduceParams> add_reduction(Registry& ops, const char* name, const char* help,
                                        Reduction reduction, Typing typing) {
  return ops.add<ReduceParams>(name, help)
      .param("axis", &ReduceParams::axes, any_value(), kAxesHelp)
      .param("keepdims", &ReduceParams::keepdims, any_value(), kKeepHelp)
      .param("exclude", &ReduceParams::exclude, any_value(),
             "Whether to reduce the axes that `axis` does not name.")
      .typing(typing)
      .define([reduction](const ReduceParams& p, Call& call) {
        return run_reduction(p, reduction, call[0]);
      });
}

struct NormParams : ReduceParams {
  int64_t order = 2;
  std::optional<DType> dtype;
};

Tensor l1_norm(Tensor x, const Shape& axes) { return sum(apply(Fn::abs, x), axes); }

Tensor l2_norm(Tensor x, const Shape& axes) {
  return finite_root(Fn::sqrt, sum(apply(Fn::square, x), axes));
}

Tensor norm(const NormParams& p, Call& call) {
  const Tensor y = run_reduction(p, p.order == 1 ? l1_norm : l2_norm, as_real(call[0]));
  return cast(y, p.dtype.value_or(real_type(call[0].dtype())));
}

struct PositionParams {
  std::optional<int64_t> axis;
  bool keepdims = false;
};

/// As in MXNet, positions are float32, unless that cannot hold them.
Tensor find_position(const PositionParams& p, Kind kind, Tensor x) {
  const auto along = [kind](Tensor values, int axis) {
    return stored_positions(reduce(kind, values, {axis}), values.dim(axis) - 1, DType::kFloat32);
  };
  if (!p.axis)
    return reshape(along(reshape(x, {x.size()}), 0), Shape(p.keepdims ? x.rank() : 1, 1));
  const int axis = resolve_axis(*p.axis, x.rank());
  const Tensor y = along(x, axis);
  return p.keepdims ? y : reshape(y, without_axes(x.shape(), {axis}));
}

void add_position(Registry& ops, const char* name, const char* extreme, Kind kind) {
  ops.add<PositionParams>(
         name,
         text("The position of the ", extreme,
              " element along an axis. Positions count from 0, and the "
              "first wins a tie. They are float32, or int64 along an axis too long for that."))
      .param("axis", &PositionParams::axis, any_value(),
             MX_AXIS_HELP("The axis to search along; by default the whole array, as one vector."))
      .param("keepdims", &PositionParams::keepdims, any_value(), kKeepHelp)
      .typing(Typing::kOwn)
      .define(
          [kind](const PositionParams& p, Call& call) { return find_position(p, kind, call[0]); });
}

}  // namespace

void declare_reductions(Registry& ops) {
  add_reduction(ops, "sum", "The sum over axes.", sum, Typing::kSum).alias("sum_axis");
  add_reduction(ops, "mean", "The mean over axes.", mean, Typing::kReal);
  add_reduction(ops, "prod", "The product over axes.", plain<Kind::kProduct>, Typing::kSum);
  add_reduction(ops, "nansum", "The sum over axes, leaving out `NaN`.", nan_sum, Typing::kSum);
  add_reduction(ops, "nanprod", "The product over axes, leaving out `NaN`.", nan_product,
                Typing::kSum);
  add_reduction(ops, "max", "The maximum over axes.", plain<Kind::kMax>, Typing::kSame)
      .alias("max_axis");
  add_reduction(ops, "min", "The minimum over axes.", plain<Kind::kMin>, Typing::kSame)
      .alias("min_axis");

  ops.add<NormParams>("norm", "The L1 or L2 norm over axes.")
      .param("ord", &NormParams::order, between(1, 2),
             "1 for `sum(abs(x))`, or 2 for `sqrt(sum(x^2))`.")
      .param("axis", &NormParams::axes, any_value(), kAxesHelp)
      .param("out_dtype", &NormParams::dtype, one_of(dtype_names()),
             "The type of the result, if not that of `data`.")
      .param("keepdims", &NormParams::keepdims, any_value(), kKeepHelp)
      .typing(Typing::kOwn)
      .define(norm);

  add_position(ops, "argmax", "largest", Kind::kArgMax);
  add_position(ops, "argmin", "smallest", Kind::kArgMin);

  ops.add("argmax_channel",
          "The position of the largest element among channels. For a matrix of dim "
          "`c(classes, samples)` it gives each sample's class, counted from 0.")
      .typing(Typing::kOwn)
      .define([](const NoParams&, Call& call) {
        require_rank("data", call[0].shape(), 2);
        return find_position({1, false}, Kind::kArgMax, call[0]);
      });
}

}  // namespace mx
