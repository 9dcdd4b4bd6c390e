#include "training/metric.h"

#include <algorithm>

#include "base/error.h"
#include "graph/program.h"
#include "ir/tensor.h"
#include "ops/losses/loss_values.h"

namespace mx {
namespace {

constexpr double kSkippedLabel = -1;
constexpr double kTopClasses = 5;

struct Scores {
  Tensor values;
  /// 1 for each value that counts. Undefined if all do.
  Tensor counted;
};

[[noreturn]] void fail_to_match(Tensor label, Tensor prediction, const char* need) {
  fail(ErrorKind::kShape, "The metric needs ", need, ", but the output has dim ",
       prediction.shape(), " and the label has dim ", label.shape(), ".");
}

/// The prediction in the label's shape.
Tensor paired(Tensor label, Tensor prediction) {
  if (label.size() != prediction.size()) {
    fail_to_match(label, prediction, "one label for each output");
  }
  return reshape(prediction, label.shape());
}

/// Class scores, and the true classes in the same shape but for an extent of 1 along `axis`.
struct Classes {
  Classes(Tensor label, Tensor prediction) : scores(prediction) {
    const char* need = "one label for each set of class scores";
    if (prediction.rank() < 2) fail_to_match(label, prediction, need);
    if (label.size() == prediction.size() && prediction.dim(1) > 1) {
      truth = reduce(Reduce::Kind::kArgMax, paired(prediction, label), {axis});
      return;
    }
    if (label.size() != prediction.size() / prediction.dim(1)) axis = prediction.rank() - 1;
    Shape shape = prediction.shape();
    shape[axis] = 1;
    if (label.size() != element_count(shape)) fail_to_match(label, prediction, need);
    truth = reshape(label, shape);
  }

  Tensor score_of_truth() const { return take_along(scores, truth, axis); }

  Tensor scores;
  Tensor truth;
  int axis = 1;
};

Tensor binary_accuracy(Tensor label, Tensor prediction) {
  return apply(Fn::equal, apply(Fn::greater, paired(label, prediction), 0.5), label);
}

Tensor accuracy(Tensor label, Tensor prediction) {
  const bool is_lone = prediction.rank() < 2 || prediction.dim(1) == 1;
  if (is_lone && label.size() == prediction.size()) return binary_accuracy(label, prediction);
  const Classes classes(label, prediction);
  const Tensor best = reduce(Reduce::Kind::kArgMax, prediction, {classes.axis});
  return apply(Fn::equal, best, classes.truth);
}

/// Ties go to the earlier class, as in accuracy(), so a constant output does not score 1.
Tensor top_five(Tensor label, Tensor prediction) {
  const Classes classes(label, prediction);
  Shape along_classes(prediction.shape().size(), 1);
  const int64_t count = along_classes[classes.axis] = prediction.dim(classes.axis);
  const Tensor number = reshape(iota(prediction.builder(), count), along_classes);
  const Tensor own = classes.score_of_truth();
  const Tensor is_behind =
      where(apply(Fn::lesser, number, classes.truth), apply(Fn::lesser, prediction, own),
            apply(Fn::lesser_equal, prediction, own));
  const Tensor place = sum(1.0 - is_behind, {classes.axis});
  const Tensor last_class = apply(Fn::clip, classes.truth, 0.0, static_cast<double>(count - 1));
  return apply(Fn::lesser, place, kTopClasses) * apply(Fn::equal, classes.truth, last_class);
}

Scores cross_entropy(Tensor label, Tensor prediction) {
  const Classes classes(label, prediction);
  const Tensor counted = apply(Fn::not_equal, classes.truth, kSkippedLabel);
  return {where(counted, surprise(classes.score_of_truth()), 0.0), counted};
}

Scores log_loss(Tensor label, Tensor prediction) {
  if (label.size() != prediction.size()) return cross_entropy(label, prediction);
  return {binary_cross_entropy(paired(label, prediction), label), {}};
}

Scores score_batch(Score score, Tensor label, Tensor prediction) {
  switch (score) {
    case Score::kAccuracy:
      return {accuracy(label, prediction), {}};
    case Score::kTopFive:
      return {top_five(label, prediction), {}};
    case Score::kBinaryAccuracy:
      return {binary_accuracy(label, prediction), {}};
    case Score::kSquaredError:
      return {apply(Fn::square, paired(label, prediction) - label), {}};
    case Score::kAbsoluteError:
      return {apply(Fn::abs, paired(label, prediction) - label), {}};
    case Score::kSquaredLogError: {
      const Tensor error = apply(Fn::log1p, paired(label, prediction)) - apply(Fn::log1p, label);
      return {apply(Fn::square, error), {}};
    }
    case Score::kCrossEntropy:
      return cross_entropy(label, prediction);
    case Score::kLogLoss:
      break;
  }
  return log_loss(label, prediction);
}

}  // namespace

Score score_named(const std::string& name) {
  static const std::vector<std::string> names = {
      "accuracy",       "top_five",          "binary_accuracy", "squared_error",
      "absolute_error", "squared_log_error", "cross_entropy",   "log_loss"};
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) {
    fail(ErrorKind::kArgument, "A score must be one of ", quoted_list(names), ".");
  }
  return static_cast<Score>(found - names.begin());
}

Metric::Metric(Score score, Tensor label, Tensor prediction, Context context) {
  if (label.rank() == 0 || label.size() == 0 || prediction.size() == 0) {
    fail_to_match(label, prediction, "at least one row");
  }
  const int64_t rows = label.dim(0);
  const Scores scores =
      score_batch(score, cast(label, DType::kFloat32), cast(prediction, DType::kFloat32));
  if (scores.values.size() % rows != 0) fail_to_match(label, prediction, "an output for each row");
  scores_per_row_ = scores.values.size() / rows;
  host_mask_.assign(static_cast<size_t>(rows), 1);
  mask_ = NDArray::from(host_mask_, {rows}, context);
  scores_.record(scores.values, mask_);
  if (scores.counted) counts_.record(scores.counted, mask_);
}

Metric::Metric(Tensor value, Context context) : mask_(NDArray::from({1}, {1}, context)) {
  scores_.record(value, mask_);
}

Metric::Totals Metric::evaluate(Score score, const NDArray& label, const NDArray& prediction) {
  const Context context = prediction.context();
  Builder builder;
  const Tensor truth = builder.load(label.context() == context ? label : label.copy_to(context));
  Metric metric(score, truth, builder.load(prediction), context);
  Program program(builder, context);
  metric.begin_batch(0);
  program.run();
  return metric.totals();
}

void Metric::begin_batch(int64_t padding) {
  const int64_t rows = mask_.size() - padding;
  rows_seen_ += rows;
  if (padding == padding_) return;
  std::fill(host_mask_.begin(), host_mask_.begin() + rows, 1.0f);
  std::fill(host_mask_.begin() + rows, host_mask_.end(), 0.0f);
  mask_.write(host_mask_.data(), DType::kFloat32);
  padding_ = padding;
}

void Metric::reset() {
  rows_seen_ = 0;
  scores_.reset();
  if (counts_.sums) counts_.reset();
}

Metric::Totals Metric::totals() const {
  return {counts_.sums ? counts_.total() : static_cast<double>(rows_seen_ * scores_per_row_),
          scores_.total()};
}

void Metric::Accumulator::record(Tensor terms, const NDArray& mask) {
  Builder& builder = terms.builder();
  terms = cast(terms, DType::kFloat32);
  const int64_t rows = mask.size();
  if (terms.size() > rows) terms = sum(reshape(terms, {rows, terms.size() / rows}), {1});
  // Everything takes the shape of the terms, so that no reshape stands in the way of fusion.
  sums = NDArray::zeros(terms.shape(), mask.context());
  excess = NDArray::zeros(terms.shape(), mask.context());
  const Tensor is_scored = reshape(builder.load(mask), terms.shape());
  const Tensor before = builder.load(sums);
  const Tensor term = where(is_scored, terms, 0.0) - builder.load(excess);
  const Tensor after = before + term;
  const Tensor rounding = (after - before) - term;
  builder.store(sums, after);
  // An infinite sum has no rounding error to carry, and would otherwise turn into NaN.
  builder.store(excess, where(apply(Fn::lesser, after, 3e38), rounding, 0.0));
}

void Metric::Accumulator::reset() const {
  sums.fill_zero();
  excess.fill_zero();
}

double Metric::Accumulator::total() const {
  double total = 0;
  for (const float value : sums.to_vector()) total += value;
  for (const float value : excess.to_vector()) total -= value;
  return total;
}

}  // namespace mx
