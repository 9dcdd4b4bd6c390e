// Operators that change an array's dim or the order of its axes.

#include <algorithm>
#include <numeric>

#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct ReshapeParams {
  Shape shape;
  bool reverse = false;
  Shape target_shape;
  bool keep_highest = false;
};

/// The special values in `shape`.
enum Code : int64_t { kSplit = -4, kMerge = -3, kRest = -2, kInfer = -1, kKeep = 0 };

/// Appends the two extents that `whole` splits into. One of them may be kInfer.
void append_split(int64_t whole, int64_t first, int64_t second, Shape& out) {
  if (first == kInfer && second > 0) first = whole / second;
  if (second == kInfer && first > 0) second = whole / first;
  if (first < 1 || whole % first != 0 || whole / first != second) {
    fail(ErrorKind::kShape, "The two values that go with -4 in `shape` must multiply to ", whole,
         ".");
  }
  out.insert(out.end(), {first, second});
}

/// Replaces every code but kInfer.
Shape expand_codes(const Shape& codes, const Shape& source) {
  size_t used = 0;
  const auto next_extent = [&] {
    if (used >= source.size()) {
      fail(ErrorKind::kShape, "`shape` refers to more dimensions than the ", source.size(),
           " that `data` has.");
    }
    return source[used++];
  };
  Shape out;
  for (size_t i = 0; i < codes.size(); ++i) {
    if (codes[i] == kKeep) {
      out.push_back(next_extent());
    } else if (codes[i] == kRest) {
      while (used < source.size()) out.push_back(next_extent());
    } else if (codes[i] == kMerge) {
      const int64_t first = next_extent();
      out.push_back(first * next_extent());
    } else if (codes[i] == kSplit) {
      if (i + 2 >= codes.size()) fail(ErrorKind::kArgument, "A -4 in `shape` needs two values.");
      append_split(next_extent(), codes[i + 1], codes[i + 2], out);
      i += 2;
    } else {
      out.push_back(codes[i]);
      ++used;
    }
  }
  return out;
}

Shape reversed(const Shape& shape) { return {shape.rbegin(), shape.rend()}; }

/// The shape asked for, in which kInfer may remain.
Shape requested_shape(const ReshapeParams& p, const Shape& source) {
  if (!p.shape.empty()) {
    if (p.reverse) return reversed(expand_codes(reversed(p.shape), reversed(source)));
    return expand_codes(p.shape, source);
  }
  if (p.target_shape.empty()) fail(ErrorKind::kArgument, "`shape` is needed.");
  Shape shape = p.target_shape;
  if (p.keep_highest) shape[0] = source[0];
  std::replace(shape.begin(), shape.end(), int64_t{0}, int64_t{kInfer});
  return shape;
}

Tensor reshape_by_codes(const ReshapeParams& p, Call& call) {
  const Tensor x = call[0];
  const Shape requested = requested_shape(p, x.shape());
  if (std::count(requested.begin(), requested.end(), kInfer) > 1) {
    fail(ErrorKind::kArgument, "Only one dimension of the new shape can be inferred.");
  }
  Shape shape = requested;
  const auto unknown = std::find(shape.begin(), shape.end(), kInfer);
  if (unknown != shape.end()) {
    *unknown = 1;
    *unknown = x.size() / element_count(shape);
  }
  if (element_count(shape) != x.size()) {
    fail(ErrorKind::kShape, "`data` has dim ", x.shape(), ", and its ", x.size(),
         " values do not fit dim ", requested, ".");
  }
  return reshape(x, shape);
}

struct ExpandParams {
  int64_t axis = 0;
};

Tensor expand_dims(const ExpandParams& p, Call& call) {
  Shape shape = call[0].shape();
  shape.insert(shape.begin() + resolve_axis(p.axis, call[0].rank() + 1), 1);
  return reshape(call[0], shape);
}

Shape all_axes(Tensor x) {
  Shape axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

struct TransposeParams {
  Shape axes;
};

Tensor permute_axes(const TransposeParams& p, Call& call) {
  const Tensor x = call[0];
  if (p.axes.empty()) return transpose(x, reversed(all_axes(x)));
  if (p.axes.size() != x.shape().size()) {
    fail(ErrorKind::kShape, "`axes` has length ", p.axes.size(), ", but `data` has dim ", x.shape(),
         ".");
  }
  return transpose(x, resolve_axes(p.axes, x.rank(), "axes"));
}

struct SwapParams {
  int64_t first = 0;
  int64_t second = 0;
};

Tensor swap_axes(const SwapParams& p, Call& call) {
  const Tensor x = call[0];
  Shape axes = all_axes(x);
  std::swap(axes[resolve_axis(p.first, x.rank())], axes[resolve_axis(p.second, x.rank())]);
  return transpose(x, axes);
}

}  // namespace

void declare_reshaping(Registry& ops) {
  ops.add<ReshapeParams>(
         "Reshape",
         "Gives an array a new dim, with its values in the same order.\n\n"
         "`shape` is matched to the dimensions of `data` from the last to the first, and may hold "
         "these codes:\n\n"
         "* `0` keeps a dimension.\n"
         "* `-1` stands for whatever length is left over.\n"
         "* `-2` keeps all the remaining dimensions.\n"
         "* `-3` merges two dimensions.\n"
         "* `-4` splits a dimension into the two values before the code, one of which may be `-1`."
         "\n\nFor `data` of dim `c(4, 3, 2)`, `shape = c(-1, 0)` gives `c(12, 2)`, and "
         "`c(-2, -3)` gives `c(4, 6)`.")
      .alias("reshape")
      .param("shape", &ReshapeParams::shape, at_least(kSplit), "The new dim.")
      .param("reverse", &ReshapeParams::reverse, any_value(),
             "Whether to match `shape` from the first dimension to the last.")
      .param("target_shape", &ReshapeParams::target_shape, at_least(0),
             "The older form of `shape`, in which 0 stands for the length that is left over.")
      .param("keep_highest", &ReshapeParams::keep_highest, any_value(),
             "Whether the last dimension stays as it is, whatever `target_shape` says.")
      .typing(Typing::kOwn)
      .define(reshape_by_codes);

  ops.add("Flatten",
          "Makes a column of each sample. All dimensions but the last are merged into one.")
      .alias("flatten")
      .typing(Typing::kOwn)
      .define([](const NoParams&, Call& call) {
        return reshape(call[0], {call[0].dim(0), call[0].size() / call[0].dim(0)});
      });

  ops.add<ExpandParams>("expand_dims", "Inserts a dimension of length 1.")
      .param("axis", &ExpandParams::axis, required(), MX_AXIS_HELP("Its axis in the result."))
      .typing(Typing::kOwn)
      .define(expand_dims);

  ops.add<TransposeParams>("transpose",
                           "Permutes the dimensions of an array. For `n` dimensions it is "
                           "`aperm(data, n - axes)`, and by default it reverses them.")
      .param("axes", &TransposeParams::axes, any_value(),
             MX_AXIS_HELP("For each dimension of the result, the axis of `data` that it takes."))
      .typing(Typing::kOwn)
      .define(permute_axes);

  ops.add<SwapParams>("SwapAxis", "Exchanges two dimensions of an array.")
      .alias("swapaxes")
      .param("dim1", &SwapParams::first, any_value(), MX_AXIS_HELP("One axis."))
      .param("dim2", &SwapParams::second, any_value(), "The other axis.")
      .typing(Typing::kOwn)
      .define(swap_axes);
}

}  // namespace mx
