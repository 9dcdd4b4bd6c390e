#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "graph/program.h"
#include "graph/symbol.h"
#include "training/metric.h"
#include "training/step.h"

namespace mx {

/// A symbol and the arrays of its variables, for one batch size. Networks may share parameters.
struct Network {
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
  /// Whether prediction too checks the labels against the losses, as training does.
  bool checks_labels = false;
  /// If set, it is shared with the networks for other shapes of batch.
  std::shared_ptr<Arena> arena;
};

/// All the work on one batch, as one program: what training and prediction have in common.
class DeviceStep : public Step {
 public:
  /// What step() does before it launches program(). `padding` is within the batch.
  void stage(int64_t padding);

  const Network& network() const { return network_; }
  /// Of the last step.
  const std::vector<NDArray>& outputs() const { return outputs_; }
  Program& program() { return *program_; }

  NDArray first_output() const override { return outputs_.front(); }
  bool has_finite_outputs() const override;
  void reset_metric() override;
  Metric::Totals metric_totals() const override;

 protected:
  explicit DeviceStep(Network network);

  /// Records the outputs and the metric.
  void record_forward(Builder& builder, bool training);
  void compile(Builder& builder);

 private:
  void run(int64_t padding) override;
  virtual void after_step() {}

  Network network_;
  std::vector<NDArray> outputs_;
  std::optional<Metric> metric_;
  std::unique_ptr<Program> program_;
};

/// Waits for the device.
bool is_finite(const NDArray& array);

}  // namespace mx
