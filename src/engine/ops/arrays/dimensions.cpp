// Operators that report an array's dim, trim it, or take it from another array.

#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct SqueezeParams {
  std::optional<Shape> axes;
};

Tensor squeeze(const SqueezeParams& p, Call& call) {
  const Tensor x = call[0];
  Shape axes = resolve_axes(p.axes.value_or(Shape{}), x.rank(), "axis");
  for (const int64_t axis : axes) {
    if (x.dim(axis) == 1) continue;
    fail(ErrorKind::kShape, "`data` has dim ", x.shape(), ", and axis ", axis, " has length ",
         x.dim(axis), ", not 1.");
  }
  for (int axis = 0; !p.axes && axis < x.rank(); ++axis) {
    if (x.dim(axis) == 1) axes.push_back(axis);
  }
  return reshape(x, without_axes(x.shape(), axes));
}

struct LikeParams {
  std::optional<int64_t> lhs_begin;
  std::optional<int64_t> lhs_end;
  std::optional<int64_t> rhs_begin;
  std::optional<int64_t> rhs_end;
};

std::pair<int, int> axis_range(const char* input, Tensor x, std::optional<int64_t> given_begin,
                               std::optional<int64_t> given_end) {
  const auto resolve = [&](int64_t bound) { return bound < 0 ? bound + x.rank() : bound; };
  const int64_t begin = resolve(given_begin.value_or(0));
  const int64_t end = resolve(given_end.value_or(x.rank()));
  if (begin < 0 || begin >= end || end > x.rank()) {
    fail(ErrorKind::kShape, "`", input, "_begin` and `", input, "_end` select no range of the ",
         x.rank(), " axes of `", input, "`.");
  }
  return {static_cast<int>(begin), static_cast<int>(end)};
}

Tensor reshape_like(const LikeParams& p, Call& call) {
  const auto [begin, end] = axis_range("lhs", call[0], p.lhs_begin, p.lhs_end);
  const auto [like_begin, like_end] = axis_range("rhs", call[1], p.rhs_begin, p.rhs_end);
  const Shape middle = part_of(call[1].shape(), like_begin, like_end);
  Shape shape = call[0].shape();
  shape.insert(shape.erase(shape.begin() + begin, shape.begin() + end), middle.begin(),
               middle.end());
  if (element_count(shape) != call[0].size()) {
    fail(ErrorKind::kShape, "`lhs` has dim ", call[0].shape(), ", and its ", call[0].size(),
         " values do not fit dim ", shape, ".");
  }
  return reshape(call[0], shape);
}

Tensor whole_numbers(Builder& builder, const Shape& values) {
  Tensors parts;
  for (const int64_t value : values) {
    parts.push_back(constant(builder, static_cast<double>(value), {1}, DType::kInt64));
  }
  return concat(parts, 0);
}

}  // namespace

void declare_dimensions(Registry& ops) {
  ops.add<SqueezeParams>("squeeze", "Drops dimensions of length 1.")
      .param("axis", &SqueezeParams::axes, any_value(),
             MX_AXIS_HELP("The axes to drop; by default all of length 1."))
      .typing(Typing::kOwn)
      .define(squeeze);

  ops.add<LikeParams>("reshape_like",
                      "Gives an array the dim of another. Or it replaces a range of its axes with "
                      "a range of the other's.")
      .inputs({{"lhs", "The array to reshape."}, {"rhs", "The array whose dim is matched."}})
      .param("lhs_begin", &LikeParams::lhs_begin, any_value(),
             MX_AXIS_HELP("The first axis of `lhs` to replace."))
      .param("lhs_end", &LikeParams::lhs_end, any_value(), "The axis after the last to replace.")
      .param("rhs_begin", &LikeParams::rhs_begin, any_value(), "The first axis of `rhs` to use.")
      .param("rhs_end", &LikeParams::rhs_end, any_value(), "The axis after the last to use.")
      .typing(Typing::kOwn)
      .define(reshape_like);

  ops.add("shape_array", "The dim of an array, from the last dimension to the first, as int64.")
      .typing(Typing::kOwn)
      .define(
          [](const NoParams&, Call& call) { return whole_numbers(call.builder, call[0].shape()); });

  ops.add("size_array", "The number of elements in an array, as int64.")
      .typing(Typing::kOwn)
      .define([](const NoParams&, Call& call) {
        return whole_numbers(call.builder, {call[0].size()});
      });
}

}  // namespace mx
