#include "ops/contrib/boxes.h"

#include <algorithm>
#include <cmath>

#include "ir/positions.h"
#include "ops/common.h"
#include "ops/layers/images.h"
#include "ops/registry.h"

namespace mx {

Tensors box_fields(Tensor boxes, BoxFormat from, BoxFormat to) {
  Tensors f = split(boxes, -1, Shape(4, 1));
  if (from == to) return f;
  if (to == BoxFormat::kCenter) {
    return {(f[0] + f[2]) * 0.5, (f[1] + f[3]) * 0.5, f[2] - f[0], f[3] - f[1]};
  }
  return {f[0] - f[2] * 0.5, f[1] - f[3] * 0.5, f[0] + f[2] * 0.5, f[1] + f[3] * 0.5};
}

Tensor intersection_over_union(const Tensors& a, const Tensors& b) {
  const auto shared_side = [&](int i) {
    return apply(Fn::relu, apply(Fn::minimum, a[i + 2], b[i + 2]) - apply(Fn::maximum, a[i], b[i]));
  };
  const auto area = [](const Tensors& box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const Tensor areas = area(a) + area(b);
  const Tensor shared = shared_side(0) * shared_side(1);
  return where(shared, shared / (areas - shared), 0.0);
}

Tensor decode_boxes(Tensor offsets, const Tensors& anchors, const std::vector<double>& scales,
                    double limit) {
  const Tensors offset = split(offsets, -1, Shape(4, 1));
  Tensors corners(4);
  for (int i = 0; i < 2; ++i) {
    const Tensor center = offset[i] * scales[i] * anchors[i + 2] + anchors[i];
    Tensor growth = offset[i + 2] * scales[i + 2];
    if (limit > 0) growth = apply(Fn::minimum, growth, limit);
    const Tensor half = apply(Fn::exp, growth) * anchors[i + 2] * 0.5;
    corners[i] = center - half;
    corners[i + 2] = center + half;
  }
  return concat(corners, -1);
}

Tensor take_rows(Tensor x, Tensor rows) {
  return take_along(x, broadcast_to(rows, {x.dim(0), rows.dim(1), x.dim(2)}), 1);
}

Tensor suppress(Tensor corners, Tensor groups, double threshold) {
  const Greedy greedy{Greedy::Kind::kSuppress, corners.dim(0), corners.dim(1), 1, threshold};
  const TensorType flags{groups.shape(), DType::kInt32};
  const Tensor is_kept = corners.builder().emit(greedy, {corners, groups}, {flags})[0];
  return stop_gradient(cast(is_kept, corners.dtype()));
}

namespace {

Constraint box_formats() { return one_of({"center", "corner"}); }

#define MX_FORMAT_HELP(what)                                                                  \
  what " `\"corner\"` is `c(left, top, right, bottom)`, and `\"center\"` is `c(x, y, width, " \
       "height)`."

void require_boxes(const char* input, const Shape& shape) {
  if (shape.size() >= 2 && shape.back() == 4) return;
  fail(ErrorKind::kShape, "`", input, "` has dim ", shape, ", but needs 4 x boxes.");
}

struct SuppressionParams {
  double overlap = 0.5;
  double least_score = 0;
  int64_t topk = -1;
  int64_t coordinates = 2;
  int64_t score = 1;
  int64_t id = -1;
  int64_t background = -1;
  bool across_classes = false;
  BoxFormat in_format = BoxFormat::kCorner;
  BoxFormat out_format = BoxFormat::kCorner;
};

void check_fields(const SuppressionParams& p, const Shape& data) {
  require_rank("data", data, 2);
  const auto require_room = [&](const char* param, int64_t first, int64_t count) {
    if (first + count <= data.back()) return;
    fail(ErrorKind::kShape, "`data` has ", data.back(), " numbers for each box, but `", param,
         "` = ", first, " needs ", first + count, ".");
  };
  require_room("coord_start", p.coordinates, 4);
  require_room("score_index", p.score, 1);
  require_room("id_index", p.id, 1);
}

Tensor is_candidate(const SuppressionParams& p, Tensor x) {
  const Tensor is_likely = apply(Fn::greater, slice_along(x, 2, p.score, 1), p.least_score);
  if (p.id < 0) return is_likely;
  return is_likely *
         apply(Fn::not_equal, slice_along(x, 2, p.id, 1), static_cast<double>(p.background));
}

Tensor boxes_as(const SuppressionParams& p, Tensor x, BoxFormat format) {
  const Tensor boxes = slice_along(x, 2, p.coordinates, 4);
  return format == p.in_format ? boxes : concat(box_fields(boxes, p.in_format, format), 2);
}

Tensor box_nms(const SuppressionParams& p, Call& call) {
  const Tensor data = call[0];
  check_fields(p, data.shape());
  if (p.topk == 0) return data;
  const int64_t rows = data.dim(-2);
  const int64_t count = p.topk < 0 ? rows : std::min(p.topk, rows);
  const Tensor x = reshape(data, {data.size() / (rows * data.dim(-1)), rows, data.dim(-1)});
  // NaN is sorted last, and is in no group.
  const Tensor score = where(is_candidate(p, x), slice_along(x, 2, p.score, 1), NAN);
  Tensor best = take_rows(x, slice_along(sorting_order(score, 1, true), 1, 0, count));
  const Operand group =
      p.id < 0 || p.across_classes ? Operand(0.0) : apply(Fn::trunc, slice_along(best, 2, p.id, 1));
  const Tensor is_kept =
      suppress(boxes_as(p, best, BoxFormat::kCorner), where(is_candidate(p, best), group, NAN),
               rounded_to(x.dtype(), p.overlap));
  if (p.out_format != p.in_format) {
    best = assign_slice(best, boxes_as(p, best, p.out_format), {0, 0, p.coordinates}, {1, 1, 1});
  }
  const Tensor kept = take_rows(where(is_kept, best, -1.0), sorting_order(is_kept, 1, true));
  return reshape(pad_with(-1, kept, {0, 0, 0}, {0, rows - count, 0}), data.shape());
}

struct BoxParams {
  BoxFormat format = BoxFormat::kCorner;
};

Tensor box_iou(const BoxParams& p, Call& call) {
  require_boxes("lhs", call[0].shape());
  require_boxes("rhs", call[1].shape());
  Shape shape = without_axes(call[0].shape(), {call[0].rank() - 1});
  shape.insert(shape.end(), call[1].shape().begin(), call[1].shape().end() - 1);
  const Tensor lhs = reshape(call[0], {call[0].size() / 4, 1, 4});
  const Tensor rhs = reshape(call[1], {call[1].size() / 4, 4});
  const Tensor overlap = intersection_over_union(box_fields(lhs, p.format, BoxFormat::kCorner),
                                                 box_fields(rhs, p.format, BoxFormat::kCorner));
  return stop_gradient(reshape(overlap, shape));
}

struct DecodeParams {
  double std0 = 1;
  double std1 = 1;
  double std2 = 1;
  double std3 = 1;
  double clip = -1;
  BoxFormat format = BoxFormat::kCenter;
};

void decode_shapes(const DecodeParams&, ShapeQuery& query) {
  const ShapeQuery::Known& data = query.inputs[0];
  if (!data) return;
  if (data->size() != 3 || data->back() != 4) {
    fail(ErrorKind::kShape, "`data` has dim ", *data, ", but needs 4 x boxes x samples.");
  }
  query.require(1, {1, (*data)[1], 4});
}

Tensor box_decode(const DecodeParams& p, Call& call) {
  return stop_gradient(decode_boxes(call[0], box_fields(call[1], p.format, BoxFormat::kCenter),
                                    {p.std0, p.std1, p.std2, p.std3}, p.clip));
}

}  // namespace

void declare_boxes(Registry& ops) {
  using P = SuppressionParams;
  ops.add<P>("_contrib_box_nms",
             "Non-maximum suppression. From the highest score down, a box is dropped if it "
             "overlaps one that was kept. The kept boxes come first, in that order, and the rest "
             "of the result is -1.")
      .alias("_contrib_box_non_maximum_suppression")
      .inputs({{"data", "A column for each box. Any further dimensions hold the samples."}})
      .param("overlap_thresh", &P::overlap, any_value(),
             "Boxes overlap if their intersection over union is above this.")
      .param("valid_thresh", &P::least_score, any_value(), "Only scores above this count.")
      .param("topk", &P::topk, any_value(),
             "How many of the best boxes count, or -1 for all. With 0, `data` is left as it is.")
      .param("coord_start", &P::coordinates, count_from(0),
             "Where in a column the box's four numbers start, counting from 0.")
      .param("score_index", &P::score, count_from(0), "Where its score is.")
      .param("id_index", &P::id, count_from(-1), "Where its class is, or -1 if it has none.")
      .param("background_id", &P::background, any_value(), "A class whose boxes are dropped.")
      .param("force_suppress", &P::across_classes, any_value(),
             "Whether a box can drop those of other classes.")
      .param("in_format", &P::in_format, box_formats(), MX_FORMAT_HELP("Of the boxes in `data`."))
      .param("out_format", &P::out_format, box_formats(), "Of the boxes in the result.")
      .outputs([](const P&) { return std::vector<std::string>{"output0"}; })
      .same_shapes()
      .define(box_nms);

  ops.add<BoxParams>("_contrib_box_iou",
                     "The intersection over union of each pair of boxes. The result has the dims "
                     "of `rhs` and then those of `lhs`, without their first. It has no gradient.")
      .inputs({{"lhs", "A column for each box."}, {"rhs", "Likewise."}})
      .param("format", &BoxParams::format, box_formats(), MX_FORMAT_HELP("Of the boxes."))
      .define(box_iou);

  using D = DecodeParams;
  ops.add<D>("_contrib_box_decode",
             "Moves anchors by predicted offsets, and gives their corners. It has no gradient.")
      .inputs({{"data",
                "Of dim `c(4, boxes, samples)`: the shifts of each centre, as shares of the "
                "anchor's width and height, and the logarithms of how much those grow."},
               {"anchors", "Of dim `c(4, boxes, 1)`."}})
      .param("std0", &D::std0, any_value(), "Multiplies the first offset.")
      .param("std1", &D::std1, any_value(), "Multiplies the second.")
      .param("std2", &D::std2, any_value(), "Multiplies the third.")
      .param("std3", &D::std3, any_value(), "Multiplies the fourth.")
      .param("clip", &D::clip, any_value(), "If above 0, the limit of the logarithms.")
      .param("format", &D::format, box_formats(), MX_FORMAT_HELP("Of the anchors."))
      .shapes(decode_shapes)
      .define(box_decode);
}

}  // namespace mx
