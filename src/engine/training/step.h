#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/program_cache.h"
#include "io/data_iterator.h"
#include "training/metric.h"

namespace mx {

/// An array that each batch fills, the iterator's field that fills it, and the variable that it is.
struct Feed {
  size_t field = 0;
  NDArray array;
  /// Empty for a label that only the metric reads.
  std::string variable = {};
};

/// All the work on one batch, compiled for one shape of batch, on one device or on several.
class Step : public CachedProgram {
 public:
  const std::vector<Feed>& feeds() const { return feeds_; }
  int64_t batch_size() const { return feeds_.front().array.shape().front(); }

  /// Fills the fed arrays from the iterator's current batch.
  void load(DataIterator& batches) const;

  /// Queues the work on the loaded batch, whose last `padding` rows are not scored. On one device
  /// it neither allocates nor waits.
  void run(int64_t padding);

  /// An output or a fed array without the last batch's padding. One that has no axis for the rows,
  /// such as a loss summed over the batch, is returned whole.
  NDArray without_padding(const NDArray& array) const;

  /// Of the last batch. The label is undefined if there is none to score against.
  virtual NDArray label() const = 0;
  virtual NDArray output(size_t index) const = 0;
  virtual bool has_finite_outputs() const = 0;

  /// One for each device. Without a score, training adds up each batch's mean loss, and inference
  /// has none.
  virtual std::vector<std::shared_ptr<Metric>> metrics() const = 0;

  /// Called when it goes into the cache, and when it comes out again.
  virtual void suspend() {}
  virtual void resume() {}

  size_t held_bytes() const override;

 protected:
  /// At least one. The first extent of the first is the batch size.
  explicit Step(std::vector<Feed> feeds);

 private:
  virtual void queue(int64_t padding) = 0;

  std::vector<Feed> feeds_;
  int64_t padding_ = 0;
};

}  // namespace mx
