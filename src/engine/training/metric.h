#pragma once

#include <string>
#include <vector>

#include "ir/builder.h"

namespace mx {

/// What a metric averages. Roots and exponentials of the average are left to the caller.
enum class Score {
  kAccuracy,        ///< The best class is the label. A lone output is thresholded at 0.5.
  kTopFive,         ///< The label is among the five best classes.
  kBinaryAccuracy,  ///< Each output, thresholded at 0.5, is its label.
  kSquaredError,
  kAbsoluteError,
  kSquaredLogError,  ///< Of log(1 + x).
  kCrossEntropy,     ///< Minus the logarithm of the label's probability. Labels of -1 are skipped.
  kLogLoss,          ///< Binary cross entropy, or kCrossEntropy given one label for many classes.
};

/// From "accuracy", "top_five", "binary_accuracy" and so on.
Score score_named(const std::string& name);

/// Adds up a score on the device, batch after batch.
class Metric {
 public:
  struct Totals {
    double count = 0;
    double sum = 0;
  };

  /// Records the scoring of one batch. The label's first axis counts the rows.
  Metric(Score score, Tensor label, Tensor prediction, Context context);

  /// Records the adding up of one element for each batch, which counts as a row without padding.
  Metric(Tensor value, Context context);

  /// Scores one batch on the prediction's device.
  static Totals evaluate(Score score, const NDArray& label, const NDArray& prediction);

  /// Call before each run, with the number of rows at the batch's end that are not to be scored.
  /// Touches the device only if that differs from the last.
  void begin_batch(int64_t padding);

  void reset();
  /// Since the last reset. Waits for the device.
  Totals totals() const;

 private:
  /// A compensated sum for each row of the batch. Rows are added up on the host, in double
  /// precision, which also saves each step a reduction.
  struct Accumulator {
    void record(Tensor terms, const NDArray& mask);
    void reset() const;
    double total() const;

    NDArray sums;
    NDArray excess;
  };

  /// 1 for a row that is scored, and 0 for padding.
  NDArray mask_;
  std::vector<float> host_mask_;
  int64_t padding_ = 0;
  Accumulator scores_;
  /// Used only if labels may be skipped. Otherwise the host can count.
  Accumulator counts_;
  int64_t scores_per_row_ = 1;
  int64_t rows_seen_ = 0;
};

}  // namespace mx
