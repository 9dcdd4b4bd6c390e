// Operators that address elements by their coordinates along several axes.

#include <algorithm>

#include "ir/positions.h"
#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

/// The points that an array of coordinates names in an array, which is seen as a matrix with a row
/// for each combination of coordinates.
class Points {
 public:
  Points(Tensor indices, const Shape& array) : indices_(indices), array_(array) {
    require_rank("indices", indices.shape(), 2);
    if (indices.dim(0) > static_cast<int64_t>(array.size())) {
      fail(ErrorKind::kShape, "`indices` has dim ", indices.shape(), ", which gives each point ",
           indices.dim(0), " coordinates, but the array has dim ", array, ".");
    }
  }

  int64_t row_count() const { return element_count(array_, 0, axes()); }

  /// The shape of the values at all the points.
  Shape value_shape() const {
    Shape shape = part_of(indices_.shape(), 1, indices_.rank());
    shape.insert(shape.end(), array_.begin() + axes(), array_.end());
    return shape;
  }

  Tensor rows() const {
    Tensor row = coordinate(0);
    for (int axis = 1; axis < axes(); ++axis) {
      row = row * static_cast<double>(array_[axis]) + coordinate(axis);
    }
    return reshape(row, {row.size()});
  }

 private:
  int axes() const { return static_cast<int>(indices_.dim(0)); }

  Tensor coordinate(int axis) const {
    const auto length = static_cast<double>(array_[axis]);
    const Tensor given = whole_positions(slice_along(indices_, 0, axis, 1), row_count());
    warn_if_outside(given, -array_[axis], array_[axis]);
    const Tensor known = where(apply(Fn::is_nan, given), 0.0, given);
    return apply(Fn::mod, apply(Fn::clip, known, -length, length - 1), length);
  }

  Tensor indices_;
  Shape array_;
};

Tensor as_rows(Tensor x, int64_t count) { return reshape(x, {count, x.size() / count}); }

Tensor gather_points(const NoParams&, Call& call) {
  const Points points(call[1], call[0].shape());
  return reshape(take(as_rows(call[0], points.row_count()), points.rows(), 0),
                 points.value_shape());
}

/// Zeros, with the rows of `values` written in turn. Of those bound for one row, all but the last
/// are zeroed, so adding them has the same effect, and the same on every device.
Tensor write_rows(Tensor values, Tensor rows, int64_t row_count) {
  const int64_t count = rows.size();
  const Tensor order = sorting_order(rows, 0);
  const Tensor sorted = take(rows, order, 0);
  const Tensor next = slice_along(
      concat({sorted, constant(rows.builder(), -1, {1}, rows.dtype())}, 0), 0, 1, count);
  const Tensor is_last = reshape(apply(Fn::not_equal, sorted, next), {count, 1});
  return add_rows(where(is_last, take(as_rows(values, count), order, 0), 0.0), sorted, row_count);
}

struct ShapeParams {
  Shape shape;
};

void require_values(const ShapeParams& p, const Points& points, const char* name, Tensor values) {
  if (values.shape() == points.value_shape()) return;
  fail(ErrorKind::kShape, "`", name, "` has dim ", values.shape(), ", but with `shape` ", p.shape,
       " the points in `indices` need dim ", points.value_shape(), ".");
}

Tensor scatter_points(const ShapeParams& p, Call& call) {
  const Points points(call[1], p.shape);
  require_values(p, points, "data", call[0]);
  return reshape(write_rows(call[0], points.rows(), points.row_count()), p.shape);
}

Tensor replace_points(const ShapeParams& p, Call& call) {
  const Points points(call[2], p.shape);
  require_values(p, points, "rhs", call[1]);
  const Tensor rows = points.rows();
  const int64_t count = points.row_count();
  const Tensor hits = add_rows(constant(call.builder, 1, {rows.size(), 1}), rows, count);
  return reshape(where(hits, write_rows(call[1], rows, count), as_rows(call[0], count)), p.shape);
}

/// The slowest extent takes no part in the arithmetic, so it may be -1.
int checked_rank(const ShapeParams& p) {
  if (p.shape.empty()) fail(ErrorKind::kArgument, "`shape` is needed.");
  Shape shape = p.shape;
  if (shape[0] == -1) shape[0] = 1;
  if (*std::min_element(shape.begin(), shape.end()) < 1) {
    fail(ErrorKind::kArgument, "`shape` must be positive, apart from a -1 at its end.");
  }
  return static_cast<int>(shape.size());
}

/// A bound on the positions in an array of the dim `shape`, or on their strides if that is open.
int64_t last_position(const ShapeParams& p) {
  return element_count(p.shape, p.shape[0] == -1 ? 1 : 0, static_cast<int>(p.shape.size())) - 1;
}

Tensor ravel(const ShapeParams& p, Call& call) {
  const int rank = checked_rank(p);
  refuse_rounded_indices(call[0], *std::max_element(p.shape.begin(), p.shape.end()));
  const Tensor x = cast(stop_gradient(call[0]), DType::kInt64);
  if (x.rank() != 2 || x.dim(0) != rank) {
    fail(ErrorKind::kShape, "`data` has dim ", x.shape(),
         ", but must be a matrix with a column for each of the ", rank, " dimensions in `shape`.");
  }
  Tensor position = slice_along(x, 0, 0, 1);
  for (int axis = 1; axis < rank; ++axis) {
    position = position * static_cast<double>(p.shape[axis]) + slice_along(x, 0, axis, 1);
  }
  const Tensor result = stored_positions(position, last_position(p), call[0].dtype());
  if (p.shape[0] == -1) {
    fail_if(
        apply(Fn::greater, position, static_cast<double>(last_exact_integer(result.dtype()))),
        text("A position is too large for ", name_of(result.dtype()), ". Cast `data` to int64."));
  }
  return reshape(result, {x.dim(1)});
}

Tensor unravel(const ShapeParams& p, Call& call) {
  Tensors coordinates(checked_rank(p));
  refuse_rounded_indices(call[0], p.shape[0] == -1 ? kMaxElements : last_position(p) + 1);
  Shape shape = call[0].shape();
  shape.insert(shape.begin(), 1);
  Tensor rest = cast(reshape(call[0], shape), DType::kInt64);
  for (size_t axis = coordinates.size() - 1; axis > 0; --axis) {
    const auto length = static_cast<double>(p.shape[axis]);
    coordinates[axis] = apply(Fn::mod, rest, length);
    rest = (rest - coordinates[axis]) / length;
  }
  coordinates[0] = rest;
  return cast(concat(coordinates, 0), call[0].dtype());
}

constexpr const char* kPointsHelp =
    "A matrix with a row for each point, or an array with the points along all dimensions but the "
    "last. The first coordinate is along the last dimension of the array. Coordinates count from "
    "0, or from the end if negative. One out of range is clipped, with a warning.";

constexpr const char* kShapeHelp =
    "The dim of the array. Its last entry may be -1, for any length.";

}  // namespace

void declare_coordinates(Registry& ops) {
  using P = ShapeParams;
  ops.add("gather_nd",
          "Takes the elements or slices at given coordinates. For matrices it is "
          "`data[indices[, 2:1] + 1]`.")
      .inputs({{"data", "The array."}, index_input("indices", kPointsHelp)})
      .typing(Typing::kOwn)
      .define(gather_points);

  ops.add<P>("scatter_nd",
             "Writes values at given coordinates in an array of zeros. It is the reverse of "
             "`gather_nd`. Where a point is given twice, the later value wins.")
      .inputs({{"data", "The values."}, index_input("indices", kPointsHelp)})
      .param("shape", &P::shape, at_least(1).required(), "The dim of the result.")
      .typing(Typing::kSame)
      .define(scatter_points);

  ops.add<P>("_scatter_set_nd", "Copies an array, with the values at given coordinates replaced.")
      .inputs(
          {{"lhs", "The array."}, {"rhs", "The new values."}, index_input("indices", kPointsHelp)})
      .param("shape", &P::shape, at_least(1).required(), "The dim of `lhs`.")
      .shapes([](const P& p, ShapeQuery& query) { query.require(0, p.shape); })
      .typing(Typing::kSame)
      .define(replace_points);

  ops.add<P>("_ravel_multi_index",
             "Turns coordinates into positions in an array seen as one vector. Both count from 0.")
      .alias("ravel_multi_index")
      .inputs({index_input("data",
                           "A matrix with a row for each point. The first column is along the last "
                           "dimension of `shape`.")})
      .param("shape", &P::shape, at_least(-1), kShapeHelp)
      .typing(Typing::kOwn)
      .define(ravel);

  ops.add<P>("_unravel_index",
             "Turns positions in an array seen as one vector into coordinates. It is the reverse "
             "of `ravel_multi_index`.")
      .alias("unravel_index")
      .inputs({index_input("data", "Positions, counted from 0.")})
      .param("shape", &P::shape, at_least(-1), kShapeHelp)
      .typing(Typing::kOwn)
      .define(unravel);
}

}  // namespace mx
