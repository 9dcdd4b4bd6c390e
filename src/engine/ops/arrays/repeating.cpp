// Operators that repeat elements, or lay them out in another order.

#include <algorithm>

#include "ops/common.h"
#include "ops/layers/images.h"
#include "ops/outputs.h"
#include "ops/registry.h"

namespace mx {
namespace {

/// Lengthens `axis` by repeating each block of the axes from `first_in_block` on.
Tensor repeat_blocks(Tensor x, int axis, int first_in_block, int64_t times) {
  const int64_t blocks = element_count(x.shape(), 0, first_in_block);
  const int64_t block = x.size() / blocks;
  const Tensor y = broadcast_to(reshape(x, {blocks, 1, block}), {blocks, times, block});
  Shape shape = x.shape();
  shape[axis] *= times;
  return reshape(y, shape);
}

struct TileParams {
  Shape times;
};

Tensor tile(const TileParams& p, Call& call) {
  Shape shape = call[0].shape();
  Shape times = p.times;
  const size_t rank = std::max(shape.size(), times.size());
  shape.insert(shape.begin(), rank - shape.size(), 1);
  times.insert(times.begin(), rank - times.size(), 1);
  Tensor y = reshape(call[0], shape);
  for (int axis = y.rank() - 1; axis >= 0; --axis) y = repeat_blocks(y, axis, axis, times[axis]);
  return y;
}

struct RepeatParams {
  int64_t times = 1;
  std::optional<int64_t> axis;
};

Tensor repeat(const RepeatParams& p, Call& call) {
  const Tensor x = p.axis ? call[0] : reshape(call[0], {call[0].size()});
  const int axis = resolve_axis(p.axis.value_or(0), x.rank());
  return repeat_blocks(x, axis, axis + 1, p.times);
}

struct ReverseParams {
  Shape axes;
};

Tensor reverse(const ReverseParams& p, Call& call) {
  const Tensor x = call[0];
  Shape begin(x.rank(), 0);
  Shape step(x.rank(), 1);
  for (const int64_t axis : resolve_axes(p.axes, x.rank(), "axis")) {
    begin[axis] = x.dim(axis) - 1;
    step[axis] = -1;
  }
  return slice(x, begin, x.shape(), step);
}

struct StackParams {
  int64_t axis = 0;
  int64_t count = 1;
};

void stack_shapes(const StackParams&, ShapeQuery& query) {
  const auto first = std::find_if(query.inputs.begin(), query.inputs.end(),
                                  [](const ShapeQuery::Known& known) { return known.has_value(); });
  if (first == query.inputs.end()) return;
  const Shape shape = first->value_or(Shape{});
  const std::string reason = text("another input has dim ", shape);
  for (size_t i = 0; i < query.inputs.size(); ++i) query.require(i, shape, reason);
}

Tensor stack(const StackParams& p, Call& call) {
  Shape shape = call[0].shape();
  const int axis = resolve_axis(p.axis, call[0].rank() + 1);
  shape.insert(shape.begin() + axis, 1);
  Tensors parts;
  for (const Tensor& part : call.inputs) parts.push_back(reshape(part, shape));
  return concat(parts, axis);
}

struct SectionParams {
  Shape starts;
  int64_t axis = 1;
  bool squeeze = false;
  int64_t sections = 0;

  int64_t count() const { return sections > 0 ? sections : static_cast<int64_t>(starts.size()); }
};

std::vector<std::string> section_outputs(const SectionParams& p) {
  if (p.count() == 0) fail(ErrorKind::kArgument, "`indices` or `sections` is needed.");
  return numbered_outputs(p.count());
}

/// Where part `i` starts. Of uneven sections, the first few are the longer ones.
int64_t section_start(const SectionParams& p, int64_t i, int64_t length) {
  if (p.sections > 0) return i * (length / p.sections) + std::min(i, length % p.sections);
  return i < p.count() ? p.starts[i] : length;
}

Tensors split_sections(const SectionParams& p, Call& call) {
  const Tensor x = call[0];
  const int axis = resolve_axis(p.axis, x.rank());
  Shape lengths;
  for (int64_t i = 0; i < p.count(); ++i) {
    lengths.push_back(section_start(p, i + 1, x.dim(axis)) - section_start(p, i, x.dim(axis)));
    if (section_start(p, 0, x.dim(axis)) != 0 || lengths[i] < 1 || (p.squeeze && lengths[i] > 1)) {
      fail(ErrorKind::kShape, "`data` has dim ", x.shape(), ", and its length of ", x.dim(axis),
           " along `axis` = ", p.axis, " does not split into these parts. They must start at 0, ",
           p.squeeze ? "and have length 1 for `squeeze_axis`." : "and none may be empty.");
    }
  }
  Tensors parts = split(x, axis, lengths);
  if (!p.squeeze) return parts;
  for (Tensor& part : parts) part = reshape(part, without_axes(x.shape(), {axis}));
  return parts;
}

struct BlockParams {
  int64_t size = 1;
};

Tensor depth_to_space(const BlockParams& p, Call& call) {
  const Tensor x = call[0];
  require_images("data", x.shape());
  const int64_t b = p.size;
  if (x.dim(1) % (b * b) != 0) {
    fail(ErrorKind::kShape, "`data` has dim ", x.shape(), ", but with `block_size` = ", b,
         " its channels must be a multiple of ", b * b, ".");
  }
  const int64_t channels = x.dim(1) / (b * b);
  const Tensor blocks = reshape(x, {x.dim(0), b, b, channels, x.dim(2), x.dim(3)});
  return reshape(transpose(blocks, {0, 3, 4, 1, 5, 2}),
                 {x.dim(0), channels, x.dim(2) * b, x.dim(3) * b});
}

Tensor space_to_depth(const BlockParams& p, Call& call) {
  const Tensor x = call[0];
  require_images("data", x.shape());
  const int64_t b = p.size;
  if (x.dim(2) % b != 0 || x.dim(3) % b != 0) {
    fail(ErrorKind::kShape, "`data` has dim ", x.shape(),
         ", but its width and height must be multiples of `block_size` = ", b, ".");
  }
  const Tensor blocks = reshape(x, {x.dim(0), x.dim(1), x.dim(2) / b, b, x.dim(3) / b, b});
  return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}),
                 {x.dim(0), x.dim(1) * b * b, x.dim(2) / b, x.dim(3) / b});
}

void declare_repeats(Registry& ops) {
  ops.add<TileParams>("tile",
                      "Repeats a whole array along each dimension. For a matrix, `reps = c(2, 1)` "
                      "is `rbind(data, data)`.")
      .param("reps", &TileParams::times, at_least(1).required(),
             "The number of copies along each dimension. If `reps` or the dim is the shorter, it "
             "is padded with 1 at the end.")
      .typing(Typing::kOwn)
      .define(tile);

  ops.add<RepeatParams>("repeat", "Repeats each element along an axis, like `each` in `rep()`.")
      .param("repeats", &RepeatParams::times, at_least(1).required(), "The number of copies.")
      .param("axis", &RepeatParams::axis, any_value(),
             MX_AXIS_HELP("The axis to lengthen; by default the whole array, as one vector."))
      .typing(Typing::kOwn)
      .define(repeat);
}

void add_blocks(Registry& ops, const char* name, const char* help,
                Tensor (*definition)(const BlockParams&, Call&)) {
  ops.add<BlockParams>(name, help)
      .inputs({{"data", "Images of dim `c(width, height, channels, samples)`."}})
      .param("block_size", &BlockParams::size, count_from(1).required(), "The side of a block.")
      .typing(Typing::kOwn)
      .define(definition);
}

}  // namespace

void declare_repeating(Registry& ops) {
  declare_repeats(ops);

  ops.add<ReverseParams>("reverse", "Reverses the order of elements along axes.")
      .alias("flip")
      .param("axis", &ReverseParams::axes, required(), MX_AXIS_HELP("The axes to reverse."))
      .same_shapes()
      .typing(Typing::kOwn)
      .define(reverse);

  ops.add<StackParams>("stack", "Joins arrays of the same dim along a new axis.")
      .inputs({{"data", "A list of the arrays to join."}})
      .variadic("num_args")
      .input_count([](const StackParams& p) { return static_cast<int>(p.count); })
      .param("axis", &StackParams::axis, any_value(), MX_AXIS_HELP("The new axis in the result."))
      .param("num_args", &StackParams::count, operand_count().required(), "The number of arrays.")
      .shapes(stack_shapes)
      .typing(Typing::kOwn)
      .define(stack);

  ops.add<SectionParams>("_split_v2", "Splits an array into parts of any lengths along an axis.")
      .param("indices", &SectionParams::starts, at_least(0).required(), "Where each part starts.")
      .param("axis", &SectionParams::axis, any_value(), MX_AXIS_HELP("The axis to split."))
      .param("squeeze_axis", &SectionParams::squeeze, any_value(),
             "Whether to drop that axis from the parts, in which it must have length 1.")
      .param("sections", &SectionParams::sections, between(0, operand_count().max),
             "If above 0, the number of nearly equal parts, and `indices` is ignored.")
      .outputs(section_outputs)
      .typing(Typing::kOwn)
      .define(split_sections);

  add_blocks(ops, "depth_to_space",
             "Spreads channels over square blocks of pixels. It is the reverse of "
             "`space_to_depth`.",
             depth_to_space);
  add_blocks(ops, "space_to_depth",
             "Moves square blocks of pixels into channels. The result has all the channels of a "
             "block's first pixel, then those of the next along the width, and so on.",
             space_to_depth);
}

}  // namespace mx
