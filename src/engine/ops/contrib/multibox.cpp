// The anchors, training targets and detections of a single-shot detector (SSD).

#include <algorithm>
#include <cmath>

#include "ir/positions.h"
#include "ops/common.h"
#include "ops/contrib/boxes.h"
#include "ops/layers/images.h"
#include "ops/registry.h"

namespace mx {
namespace {

void require_length(const char* param, const std::vector<double>& values, size_t length) {
  if (values.size() == length) return;
  fail(ErrorKind::kArgument, "`", param, "` must have length ", length, ", not ", values.size(),
       ".");
}

/// `scores` is the named input, with a score for each class and anchor.
void require_scores(const char* input, const Shape& scores) {
  if (scores.size() == 3 && scores[1] > 1) return;
  fail(
      ErrorKind::kShape, "`", input, "` has dim ", scores,
      ", but needs anchors x classes x samples, with the background and at least one other class.");
}

struct PriorParams {
  std::vector<double> sizes{1};
  std::vector<double> ratios{1};
  bool clip = false;
  std::vector<double> steps{-1, -1};
  std::vector<double> offsets{0.5, 0.5};
};

void check_prior(const PriorParams& p) {
  if (p.sizes.empty() || p.ratios.empty()) {
    fail(ErrorKind::kArgument, "`sizes` and `ratios` each need at least one number.");
  }
  require_length("steps", p.steps, 2);
  require_length("offsets", p.offsets, 2);
  if (p.steps[0] * p.steps[1] < 0) fail(ErrorKind::kArgument, "Give both `steps`, or neither.");
}

Tensor multibox_prior(const PriorParams& p, Call& call) {
  require_images("data", call[0].shape());
  check_prior(p);
  const DType dtype = call[0].dtype();
  const Shape size = part_of(call[0].shape(), 2, 4);
  const double aspect = static_cast<double>(size[0]) / static_cast<double>(size[1]);
  Tensors halves[2];
  const auto add_anchor = [&](double side, double ratio) {
    halves[0].push_back(constant(call.builder, side / std::sqrt(ratio) / 2, {1, 1}, dtype));
    halves[1].push_back(
        constant(call.builder, side * aspect * std::sqrt(ratio) / 2, {1, 1}, dtype));
  };
  for (const double side : p.sizes) add_anchor(side, p.ratios[0]);
  for (size_t i = 1; i < p.ratios.size(); ++i) add_anchor(p.sizes[0], p.ratios[i]);

  const Shape shape{size[0], size[1], static_cast<int64_t>(halves[0].size()), 1};
  const bool has_steps = p.steps[0] > 0 && p.steps[1] > 0;
  Tensors corners(4);
  for (int axis = 0; axis < 2; ++axis) {
    const double step = has_steps ? p.steps[axis] : 1 / static_cast<double>(size[axis]);
    const Tensor center =
        (positions_along(call.builder, size[axis], axis, 4, dtype) + p.offsets[axis]) * step;
    const Tensor half = concat(halves[axis], 0);
    corners[1 - axis] = broadcast_to(center - half, shape);
    corners[3 - axis] = broadcast_to(center + half, shape);
  }
  const Tensor anchors = reshape(concat(corners, 3), {1, element_count(shape), 4});
  return p.clip ? apply(Fn::clip, anchors, 0.0, 1.0) : anchors;
}

struct TargetParams {
  double overlap = 0.5;
  double ignored = -1;
  double mining_ratio = -1;
  double mining_overlap = 0.5;
  int64_t least_negatives = 0;
  std::vector<double> variances{0.1, 0.1, 0.2, 0.2};
};

enum TargetInput { kAnchors, kLabel, kPredicted };

void target_shapes(const TargetParams&, ShapeQuery& query) {
  const ShapeQuery::Known& scores = query.inputs[kPredicted];
  if (!scores) return;
  require_scores("cls_pred", *scores);
  query.require(kAnchors, {1, scores->back(), 4});
  // A training network then predicts without labels.
  const Shape label = query.inputs[kLabel].value_or(Shape{scores->front(), 1, 5});
  if (label.size() != 3 || label[0] != scores->front() || label[2] < 5) {
    fail(ErrorKind::kShape, "`label` has dim ", label, ", but needs 5 x objects x ",
         scores->front(), ".");
  }
  query.require(kLabel, label);
}

/// The object that has each anchor as its own, or -1. `overlaps` is [batch, anchors, objects].
Tensor match_objects(Tensor overlaps) {
  constexpr double kLeastOverlap = 1e-6;
  const Greedy greedy{Greedy::Kind::kMatch, overlaps.dim(0), overlaps.dim(1), overlaps.dim(2),
                      kLeastOverlap};
  const TensorType objects{{greedy.batch, greedy.rows, 1}, DType::kInt32};
  return cast(overlaps.builder().emit(greedy, {overlaps}, {objects})[0], overlaps.dtype());
}

/// Of the anchors that are far from every object, those least thought to be background.
Tensor hard_negatives(const TargetParams& p, Tensor scores, Tensor is_positive, Tensor overlap) {
  const Tensor is_far = apply(Fn::lesser, overlap, p.mining_overlap) * (1.0 - is_positive);
  const Tensor background = reshape(slice_along(softmax(scores, 1), 1, 0, 1), is_far.shape());
  const Tensor rank = sorting_order(sorting_order(where(is_far, background, NAN), 1), 1);
  const Tensor wanted = apply(Fn::maximum, apply(Fn::floor, sum(is_positive, {1}) * p.mining_ratio),
                              static_cast<double>(p.least_negatives));
  return is_far * apply(Fn::lesser, cast(rank, wanted.dtype()), wanted);
}

/// The reverse of decode_boxes().
Tensor encode_boxes(Tensor boxes, Tensor anchors, const std::vector<double>& scales) {
  const Tensors box = box_fields(boxes, BoxFormat::kCorner, BoxFormat::kCenter);
  const Tensors anchor = box_fields(anchors, BoxFormat::kCorner, BoxFormat::kCenter);
  Tensors offsets(4);
  for (int i = 0; i < 2; ++i) {
    offsets[i] = (box[i] - anchor[i]) / anchor[i + 2] / scales[i];
    offsets[i + 2] = apply(Fn::log, box[i + 2] / anchor[i + 2]) / scales[i + 2];
  }
  return concat(offsets, 2);
}

Tensors multibox_target(const TargetParams& p, Call& call) {
  require_length("variances", p.variances, 4);
  const Tensor anchors = call[kAnchors];
  const Tensor label = call[kLabel];
  const int64_t batch = label.dim(0);
  const int64_t count = anchors.dim(1);
  const Tensors fields = split(slice_along(transpose(label, {0, 2, 1}), 1, 0, 5), 1, Shape(5, 1));
  const Tensor is_object = apply(Fn::greater_equal, fields[0], 0.0);
  const Tensor all_overlaps = intersection_over_union(split(anchors, 2, Shape(4, 1)),
                                                      Tensors(fields.begin() + 1, fields.end()));
  const Tensor overlaps = where(is_object, all_overlaps, -1.0);
  // Every object gets an anchor first. The other anchors go to whichever they overlap most.
  const Tensor owner = match_objects(overlaps);
  const Tensor is_owned = apply(Fn::greater_equal, owner, 0.0);
  const Tensor overlap = reduce(Reduce::Kind::kMax, overlaps, {2});
  const Tensor is_positive =
      p.overlap > 0 ? apply(Fn::logical_or, is_owned, apply(Fn::greater, overlap, p.overlap))
                    : is_owned;
  const Tensor object =
      take_rows(label, where(is_owned, owner, reduce(Reduce::Kind::kArgMax, overlaps, {2})));

  Tensor is_negative = reduce(Reduce::Kind::kMax, is_object, {2});
  if (p.mining_ratio > 0) {
    is_negative = is_negative * hard_negatives(p, call[kPredicted], is_positive, overlap);
  }
  const Tensor classes =
      where(is_positive, slice_along(object, 2, 0, 1) + 1.0, where(is_negative, 0.0, p.ignored));
  const Tensor offsets = encode_boxes(slice_along(object, 2, 1, 4), anchors, p.variances);
  const auto flat = [&](Tensor x) { return stop_gradient(reshape(x, {batch, x.size() / batch})); };
  return {flat(where(is_positive, offsets, 0.0)),
          flat(broadcast_to(is_positive, {batch, count, 4})), flat(classes)};
}

struct DetectionParams {
  bool clip = true;
  double least_score = 0.01;
  int64_t background = 0;
  double overlap = 0.5;
  bool across_classes = false;
  std::vector<double> variances{0.1, 0.1, 0.2, 0.2};
  int64_t topk = -1;
};

void detection_shapes(const DetectionParams&, ShapeQuery& query) {
  const ShapeQuery::Known& scores = query.inputs[0];
  if (!scores) return;
  require_scores("cls_prob", *scores);
  const std::string reason =
      text("`cls_prob` has ", scores->back(), " anchors and ", scores->front(), " samples");
  query.require(1, {scores->front(), element_count({scores->back(), 4})}, reason);
  query.require(2, {1, scores->back(), 4});
}

/// The first `count` rows of `ranked`, with a class of -1 for each that is suppressed.
Tensor suppress_detections(const DetectionParams& p, Tensor ranked, int64_t count) {
  const Tensors fields = split(slice_along(ranked, 1, 0, count), 2, {1, 1, 4});
  const Tensor groups = where(apply(Fn::greater_equal, fields[0], 0.0),
                              p.across_classes ? Operand(0.0) : fields[0], NAN);
  // Here an overlap that equals the threshold is enough.
  const double threshold = std::nextafter(rounded_to(ranked.dtype(), p.overlap), 0.0);
  return concat(
      {where(suppress(fields[2], groups, threshold), fields[0], -1.0), fields[1], fields[2]}, 2);
}

Tensor multibox_detection(const DetectionParams& p, Call& call) {
  require_length("variances", p.variances, 4);
  const int64_t rows = call[0].dim(2);
  const Shape column{call[0].dim(0), rows, 1};
  const Tensor scores = slice_along(call[0], 1, 1, call[0].dim(1) - 1);
  const Tensor score = reshape(reduce(Reduce::Kind::kMax, scores, {1}), column);
  const Tensor id = reshape(reduce(Reduce::Kind::kArgMax, scores, {1}), column);
  Tensor boxes =
      decode_boxes(reshape(call[1], {column[0], rows, 4}),
                   box_fields(call[2], BoxFormat::kCorner, BoxFormat::kCenter), p.variances);
  if (p.clip) boxes = apply(Fn::clip, boxes, 0.0, 1.0);
  const Tensor is_found = apply(Fn::greater_equal, score, p.least_score);
  const Tensor all = where(is_found, concat({cast(id, score.dtype()), score, boxes}, 2), -1.0);
  const Tensor found = take_rows(all, sorting_order(is_found, 1, true));
  if (p.overlap <= 0 || p.overlap > 1) return stop_gradient(found);

  const int64_t count = p.topk > 0 ? std::min(p.topk, rows) : rows;
  const Tensor ranked = take_rows(all, sorting_order(where(is_found, score, NAN), 1, true));
  const Tensor best = suppress_detections(p, ranked, count);
  if (count == rows) return stop_gradient(best);
  // As in MXNet, the rows past `nms_topk` lose their class and are otherwise left unsorted.
  const Tensor is_box = positions_along(call.builder, 6, 2, 3, score.dtype());
  const Tensor rest = where(is_box, slice_along(found, 1, count, rows - count), -1.0);
  return stop_gradient(concat({best, rest}, 1));
}

}  // namespace

void declare_multibox(Registry& ops) {
  using A = PriorParams;
  ops.add<A>("_contrib_MultiBoxPrior",
             "The anchors of a detector, for each pixel of a feature map. The result has dim "
             "`c(4, anchors, 1)`: left, top, right and bottom, as shares of the image. A pixel has "
             "each size at the first ratio, and then the first size at each other ratio.")
      .inputs({{"data", "A feature map of dim `c(width, height, channels, samples)`."}})
      .param("sizes", &A::sizes, at_least(0), "The sides of squares, as shares of the height.")
      .param("ratios", &A::ratios, at_least(0), "Widths over heights.")
      .param("clip", &A::clip, any_value(), "Whether to cut anchors to the image.")
      .param("steps", &A::steps, any_value(),
             "The distances between centres, down and then across. -1 spreads them evenly.")
      .param("offsets", &A::offsets, between(0, 1),
             "Of the first centre, in steps, down and across.")
      .define(multibox_prior);

  const Input anchors{"anchor", "The anchors' corners, of dim `c(4, anchors, 1)`."};
  constexpr const char* kVariancesHelp = "The units of the four offsets: see `box_decode`.";
  using T = TargetParams;
  ops.add<T>("_contrib_MultiBoxTarget",
             "What a detector should predict for each anchor. The results are the offsets, a mask "
             "of those that count, and the class: an object's plus 1, or 0 for the background. A "
             "sample without objects has only `ignore_label`. They have no gradient.")
      .inputs({anchors,
               {"label",
                "Of dim `c(5, objects, samples)`: class, left, top, right and bottom. A negative "
                "class marks padding."},
               {"cls_pred", "The classes' logits, of dim `c(anchors, classes + 1, samples)`."}})
      .param("overlap_threshold", &T::overlap, any_value(),
             "Each object gets its best free anchor. If this is above 0, it also gets those whose "
             "intersection over union is above this.")
      .param("ignore_label", &T::ignored, any_value(), "The class of anchors that do not count.")
      .param("negative_mining_ratio", &T::mining_ratio, any_value(),
             "If above 0, only this many background anchors count for each one with an object: "
             "those that `cls_pred` gets most wrong.")
      .param("negative_mining_thresh", &T::mining_overlap, any_value(),
             "They are chosen among those that overlap every object by less than this.")
      .param("minimum_negative_samples", &T::least_negatives, count_from(0),
             "At least this many are chosen.")
      .param("variances", &T::variances, any_value(), kVariancesHelp)
      .outputs([](const T&) {
        return std::vector<std::string>{"loc_target", "loc_mask", "cls_target"};
      })
      .shapes(target_shapes)
      .define(multibox_target);

  using D = DetectionParams;
  ops.add<D>("_contrib_MultiBoxDetection",
             "A detector's boxes, from its predictions. The result has dim `c(6, anchors, "
             "samples)`: class, score, left, top, right and bottom, from the highest score down. "
             "A column of class -1 is no detection. It has no gradient.")
      .inputs({{"cls_prob", "The probabilities, of dim `c(anchors, classes + 1, samples)`."},
               {"loc_pred", "The offsets, of dim `c(4 * anchors, samples)`."},
               anchors})
      .param("clip", &D::clip, any_value(), "Whether to cut boxes to the image.")
      .param("threshold", &D::least_score, any_value(), "The least score of a detection.")
      .param("background_id", &D::background, between(0, 0), "The background, which comes first.")
      .param("nms_threshold", &D::overlap, any_value(),
             "A box is dropped if its intersection over union with a better one reaches this. At "
             "0 or above 1, none is dropped, and the boxes keep their anchors' order.")
      .param("force_suppress", &D::across_classes, any_value(),
             "Whether a box can drop those of other classes.")
      .param("variances", &D::variances, any_value(), kVariancesHelp)
      .param("nms_topk", &D::topk, any_value(), "If above 0, how many of the best boxes count.")
      .shapes(detection_shapes)
      .define(multibox_detection);
}

}  // namespace mx
