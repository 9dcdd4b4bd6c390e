// Joining arrays along an axis, and taking them apart again.

#include <algorithm>

#include "ops/common.h"
#include "ops/outputs.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct ConcatParams {
  int64_t count = 1;
  int64_t axis = 1;
};

Tensor join(const ConcatParams& p, Call& call) {
  const Tensor first = call[0];
  const int axis = resolve_axis(p.axis, first.rank());
  Tensors parts;
  for (const Tensor& part : call.inputs) {
    if (part.rank() != first.rank() ||
        without_axes(part.shape(), {axis}) != without_axes(first.shape(), {axis})) {
      fail(ErrorKind::kShape, "Input 1 has dim ", first.shape(), " and input ", parts.size() + 1,
           " has dim ", part.shape(), ", but with `dim` = ", p.axis,
           " they may differ only in dimension ", first.rank() - axis, ".");
    }
    parts.push_back(part);
  }
  return concat(parts, axis);
}

/// The result's shape, which a recurrent layer states, gives that of one missing part.
void deduce_missing_part(const ConcatParams& p, ShapeQuery& query) {
  if (!query.outputs[0]) return;
  if (std::count(query.inputs.begin(), query.inputs.end(), std::nullopt) != 1) return;
  Shape rest = *query.outputs[0];
  const int axis = resolve_axis(p.axis, static_cast<int>(rest.size()));
  for (const ShapeQuery::Known& part : query.inputs) {
    if (part && part->size() == rest.size()) rest[axis] -= (*part)[axis];
  }
  if (rest[axis] < 1) {
    fail(ErrorKind::kShape, "The result needs dim ", *query.outputs[0],
         ", which leaves no room for one of the inputs.");
  }
  *std::find(query.inputs.begin(), query.inputs.end(), std::nullopt) = rest;
}

Declaration<ConcatParams> add_concat(Registry& ops, const char* name, const char* help) {
  return ops.add<ConcatParams>(name, help)
      .inputs({{"data", "A list of the arrays to join."}})
      .variadic("num_args")
      .input_count([](const ConcatParams& p) { return static_cast<int>(p.count); })
      .param("num_args", &ConcatParams::count, operand_count().required(), "The number of arrays.")
      .param("dim", &ConcatParams::axis, any_value(), MX_AXIS_HELP("The axis to join along."))
      .typing(Typing::kOwn)
      .define(join);
}

struct SplitParams {
  int64_t count = 1;
  int64_t axis = 1;
  bool squeeze = false;
};

std::vector<std::string> split_outputs(const SplitParams& p) { return numbered_outputs(p.count); }

Tensors split_evenly(const SplitParams& p, Call& call) {
  const Tensor x = call[0];
  const int axis = resolve_axis(p.axis, x.rank());
  const int64_t length = x.dim(axis);
  if (length % p.count != 0 || (p.squeeze && length != p.count)) {
    fail(ErrorKind::kShape, "`data` has dim ", x.shape(), ", and its length of ", length,
         " along `axis` = ", p.axis, " does not split into ", p.count,
         p.squeeze ? " parts of length 1, as `squeeze_axis` needs." : " equal parts.");
  }
  Tensors parts = split(x, axis, Shape(p.count, length / p.count));
  if (p.squeeze) {
    for (Tensor& part : parts) part = reshape(part, without_axes(x.shape(), {axis}));
  }
  return parts;
}

}  // namespace

void declare_joining(Registry& ops) {
  add_concat(ops, "Concat",
             "Joins arrays along an axis. For matrices, `dim = 0` is `cbind()` and `dim = 1` is "
             "`rbind()`. For images, `dim = 1` joins channels.")
      .alias("concat");

  add_concat(ops, "_rnn_param_concat", "Joins weights and biases into the parameters of `RNN`.")
      .shapes(deduce_missing_part);

  ops.add<SplitParams>("SliceChannel", "Splits an array into equal parts along an axis.")
      .alias("split")
      .param("num_outputs", &SplitParams::count, operand_count().required(), "The number of parts.")
      .param("axis", &SplitParams::axis, any_value(), MX_AXIS_HELP("The axis to split."))
      .param("squeeze_axis", &SplitParams::squeeze, any_value(),
             "Whether to drop that axis from the parts, in which it must have length 1.")
      .outputs(split_outputs)
      .typing(Typing::kOwn)
      .define(split_evenly);
}

}  // namespace mx
