#pragma once

#include <vector>

#include "io/data_iterator.h"
#include "training/metric.h"

namespace mx {

/// An array that each batch fills, and the iterator's field that it is filled from.
struct Feed {
  size_t field = 0;
  NDArray array;
};

/// The work on batches of one shape, as a loop over them sees it, on one device or on several.
class Step {
 public:
  struct Stretch {
    int64_t batches = 0;
    bool is_last = false;
  };

  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  virtual ~Step() = default;

  /// Fills the fed arrays from the iterator's current batch.
  void load(DataIterator& batches) const;

  /// Queues the work on the loaded batch, whose last `padding` rows are not scored. On one device
  /// it neither allocates nor waits, unless it collects outputs.
  void step(int64_t padding);

  /// Steps through the iterator's next batches, checking for interrupts, until they end or at least
  /// `seconds` have passed.
  Stretch run_for(DataIterator& batches, double seconds);

  /// Resets the iterator and steps through all its batches. Returns how many there were.
  int64_t run_epoch(DataIterator& batches);

  int64_t batch_size() const { return feeds_.front().array.shape().front(); }

  /// An output or a fed array without the last step's padding. One that has no axis for the rows,
  /// such as a loss summed over the batch, is returned whole.
  NDArray without_padding(const NDArray& array) const;

  /// Of the last step.
  virtual NDArray first_output() const = 0;
  virtual bool has_finite_outputs() const = 0;

  /// Without a score, training adds up each batch's mean loss, and prediction nothing.
  virtual void reset_metric() = 0;
  virtual Metric::Totals metric_totals() const = 0;

 protected:
  /// At least one. The first extent of the first is the batch size.
  explicit Step(std::vector<Feed> feeds);

 private:
  virtual void run(int64_t padding) = 0;

  std::vector<Feed> feeds_;
  int64_t padding_ = 0;
};

}  // namespace mx
