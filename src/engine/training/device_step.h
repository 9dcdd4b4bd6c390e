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
  /// The memory of the parameters and states that were made for this network alone.
  size_t own_bytes = 0;
  /// The outputs that grow with the batch along another axis than the first.
  std::vector<std::string> unjoinable;
  Precision precision = Precision::kFloat32;
};

/// A step on one device, as one program: what training and inference have in common.
class DeviceStep : public Step {
 public:
  /// What run() does before it launches program(). `padding` is within the batch.
  void stage(int64_t padding);

  const Network& network() const { return network_; }
  Program& program() { return *program_; }

  NDArray label() const override { return network_.label; }
  NDArray output(size_t index) const override { return outputs_.at(index); }
  bool has_finite_outputs() const override;
  std::vector<std::shared_ptr<Metric>> metrics() const override;
  void suspend() override;
  size_t held_bytes() const override;
  void release_packed_weights() override { program_->release_packed_weights(); }

 protected:
  explicit DeviceStep(Network network);

  /// Records the outputs and the metric.
  void record_forward(Builder& builder, bool training);
  void compile(Builder& builder);

 private:
  void queue(int64_t padding) override;
  bool keeps_arena() const;

  Network network_;
  std::vector<NDArray> outputs_;
  std::shared_ptr<Metric> metric_;
  std::unique_ptr<Program> program_;
};

/// Waits for the device.
bool is_finite(const NDArray& array);

}  // namespace mx
