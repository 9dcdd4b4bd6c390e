// Operators that read or mark positions along one axis.

#include "ir/positions.h"
#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

/// What becomes of an index out of range.
enum class Mode { kClip, kWrap, kRaise };

/// Gathering clips by itself, and then keeps integer indices exact at any size.
Tensor prepared(Tensor indices, int64_t length, Mode mode) {
  if (mode == Mode::kClip) return indices;
  if (mode == Mode::kRaise) {
    warn_if_outside(indices, 0, length);
    return indices;
  }
  return apply(Fn::mod, whole_positions(indices, length), static_cast<double>(length));
}

struct TakeParams {
  int64_t axis = 0;
  Mode mode = Mode::kClip;
};

Tensor take_slices(const TakeParams& p, Call& call) {
  const int axis = resolve_axis(p.axis, call[0].rank());
  return take(call[0], prepared(call[1], call[0].dim(axis), p.mode), axis);
}

struct PickParams {
  int64_t axis = -1;
  bool keepdims = false;
  Mode mode = Mode::kClip;
};

Shape with_one_along(Shape shape, int axis) {
  shape[axis] = 1;
  return shape;
}

/// The indices may keep the axis, with length 1.
void require_index_for_each(ShapeQuery& query, int64_t given_axis) {
  const ShapeQuery::Known& data = query.inputs[0];
  if (!data) return;
  const int axis = resolve_axis(given_axis, static_cast<int>(data->size()));
  if (query.inputs[1] == with_one_along(*data, axis)) return;
  const Shape wanted = without_axes(*data, {axis});
  query.require(1, wanted, text("picking from an array of dim ", *data, " needs dim ", wanted));
}

Tensor pick(const PickParams& p, Call& call) {
  const Tensor x = call[0];
  const int axis = resolve_axis(p.axis, x.rank());
  const Tensor indices = reshape(call[1], with_one_along(x.shape(), axis));
  const Tensor y = take_along(x, prepared(indices, x.dim(axis), p.mode), axis);
  return p.keepdims ? y : reshape(y, without_axes(x.shape(), {axis}));
}

/// Adds a last axis of length `depth`, which holds 1 at each index.
Tensor marks(Tensor indices, int64_t depth) {
  Shape shape = indices.shape();
  shape.push_back(1);
  return apply(Fn::equal, apply(Fn::trunc, reshape(indices, shape)),
               iota(indices.builder(), depth, indices.dtype()));
}

struct OneHotParams {
  int64_t depth = 1;
  double on = 1;
  double off = 0;
  DType dtype = DType::kFloat32;
};

/// Input `matrix` has a column for each sample, and the others a value for each.
void require_value_for_each_column(ShapeQuery& query, size_t matrix, const char* name) {
  if (!query.inputs[matrix]) return;
  const Shape shape = *query.inputs[matrix];
  if (shape.size() != 2) {
    fail(ErrorKind::kShape, "`", name, "` has dim ", shape, ", but must be a matrix.");
  }
  for (size_t i = 0; i < query.inputs.size(); ++i) {
    if (i != matrix) query.require(i, {shape[0]}, text("`", name, "` has ", shape[0], " columns"));
  }
}

Tensor column_marks(Tensor indices, Tensor matrix) {
  indices = whole_positions(indices, matrix.dim(1));
  warn_if_outside(indices, 0, matrix.dim(1));
  return marks(apply(Fn::clip, indices, 0.0, static_cast<double>(matrix.dim(1) - 1)),
               matrix.dim(1));
}

void declare_marking(Registry& ops) {
  ops.add<OneHotParams>("one_hot",
                        "Turns each index into a vector that marks its position. The result has "
                        "dim `c(depth, dim(indices))`. An index out of range marks nothing.")
      .inputs({index_input("indices", "Positions, counted from 0.")})
      .param("depth", &OneHotParams::depth, count_from(1).required(), "The length of each vector.")
      .param("on_value", &OneHotParams::on, any_value(), "The value at the position.")
      .param("off_value", &OneHotParams::off, any_value(), "The value elsewhere.")
      .param("dtype", &OneHotParams::dtype, one_of(dtype_names()), "The type of the result.")
      .typing(Typing::kOwn)
      .define([](const OneHotParams& p, Call& call) {
        const auto value = [&](double number) {
          return constant(call.builder, number, {}, p.dtype);
        };
        return cast(where(marks(call[0], p.depth), value(p.on), value(p.off)), p.dtype);
      });

  ops.add("_onehot_encode", "The older form of `one_hot`.")
      .inputs({index_input("lhs", "A row for each column, counted from 0."),
               {"rhs", "A matrix with the dim of the result."}})
      .shapes([](const NoParams&, ShapeQuery& q) { require_value_for_each_column(q, 1, "rhs"); })
      .typing(Typing::kSame)
      .define([](const NoParams&, Call& call) { return column_marks(call[0], call[1]); });

  ops.add("fill_element_0index", "Copies a matrix, with one element of each column replaced.")
      .inputs({{"lhs", "The matrix."},
               {"mhs", "The new value for each column."},
               index_input("rhs", "The row for each column, counted from 0.")})
      .shapes([](const NoParams&, ShapeQuery& q) { require_value_for_each_column(q, 0, "lhs"); })
      .typing(Typing::kSame)
      .define([](const NoParams&, Call& call) {
        return where(column_marks(call[2], call[0]), reshape(call[1], {call[1].size(), 1}),
                     call[0]);
      });
}

}  // namespace

void declare_indexing(Registry& ops) {
  ops.add<TakeParams>("take",
                      "Takes the slices at given positions along an axis. The dimensions of "
                      "`indices` replace that axis. For a matrix, the default is "
                      "`a[, indices + 1]`.")
      .inputs({{"a", "The array."}, index_input("indices", "Positions, counted from 0.")})
      .param("axis", &TakeParams::axis, any_value(), MX_AXIS_HELP("The axis to take along."))
      .param(
          "mode", &TakeParams::mode, one_of({"clip", "wrap", "raise"}),
          "Whether an index out of range is clipped, wraps around, or is clipped with a warning.")
      .typing(Typing::kOwn)
      .define(take_slices);

  ops.add<PickParams>("pick",
                      "Picks one element from each vector along an axis. For a matrix, the "
                      "default gives `data[index[j] + 1, j]` for each column `j`.")
      .alias("choose_element_0index")
      .inputs(
          {{"data", "The array."},
           index_input("index", "Positions from 0, with the dim of `data` apart from the axis.")})
      .param("axis", &PickParams::axis, any_value(), MX_AXIS_HELP("The axis to pick along."))
      .param("keepdims", &PickParams::keepdims, any_value(),
             "Whether that axis stays, with length 1.")
      .param("mode", &PickParams::mode, one_of({"clip", "wrap"}),
             "Whether an index out of range is clipped or wraps around.")
      .shapes([](const PickParams& p, ShapeQuery& query) { require_index_for_each(query, p.axis); })
      .typing(Typing::kOwn)
      .define(pick);

  ops.add("batch_take", "Picks one element from each column. It is `pick` with its defaults.")
      .inputs({{"a", "The matrix."},
               index_input("indices", "The row for each column, counted from 0.")})
      .shapes([](const NoParams&, ShapeQuery& query) { require_index_for_each(query, -1); })
      .typing(Typing::kOwn)
      .define([](const NoParams&, Call& call) { return pick({}, call); });

  declare_marking(ops);
}

}  // namespace mx
