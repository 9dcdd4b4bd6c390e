#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "executor/metric.h"
#include "graph/program.h"
#include "graph/symbol.h"
#include "io/data_iterator.h"

namespace mx {

/// A symbol and the arrays of its variables, for one batch size. Networks may share parameters.
struct Network {
  /// An array that each batch fills, and the iterator's field that it is filled from.
  struct Feed {
    size_t field = 0;
    NDArray array;
  };

  Symbol symbol;
  Context context;
  /// In the order of Symbol::arguments() and auxiliary_states().
  std::vector<NDArray> arguments;
  std::vector<NDArray> auxiliary_states;
  /// At least one. The first extent of the first is the batch size.
  std::vector<Feed> feeds;
  /// If set, the first output is scored against `label`, which is one of the fed arrays.
  std::optional<Score> score;
  NDArray label;

  int64_t batch_size() const { return feeds.front().array.shape().front(); }
};

/// All the work on one batch, as one program: what training and prediction have in common.
class Pass {
 public:
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  virtual ~Pass() = default;

  /// Fills the fed arrays from the iterator's current batch.
  void load(DataIterator& batches) const;

  /// Queues the work on the loaded batch, whose last `padding` rows are not scored. Unless it
  /// collects outputs, it neither allocates nor waits for the device.
  void step(int64_t padding);

  /// Resets the iterator and steps through all its batches, checking for interrupts. Returns how
  /// many there were.
  int64_t run_epoch(DataIterator& batches);

  const Network& network() const { return network_; }
  /// Of the last step.
  const std::vector<NDArray>& outputs() const { return outputs_; }
  /// An output or a fed array without the last step's padding. One that has no axis for the rows,
  /// such as a loss summed over the batch, is returned whole.
  NDArray without_padding(const NDArray& array) const;

  /// Null unless the network has a score.
  Metric* metric() { return metric_ ? &*metric_ : nullptr; }
  Program& program() { return *program_; }

 protected:
  explicit Pass(Network network);

  /// Records the outputs and the metric.
  void record_forward(Builder& builder, bool training);
  void compile(Builder& builder);

 private:
  virtual void after_step() {}

  Network network_;
  std::vector<NDArray> outputs_;
  std::optional<Metric> metric_;
  std::unique_ptr<Program> program_;
  int64_t padding_ = 0;
};

}  // namespace mx
