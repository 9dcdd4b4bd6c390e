#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "training/step.h"
#include "training/train_state.h"

namespace mx {

/// Runs steps on batches, for training, validation or prediction. It holds the step for the current
/// shape of batch, and leaves those for other shapes in the program cache.
class BatchLoop {
 public:
  /// How far one call of run() may go beyond the batch that is loaded.
  struct Limits {
    /// The source of further batches. Null to stop after the loaded one.
    DataIterator* batches = nullptr;
    double seconds = std::numeric_limits<double>::infinity();
    /// If there are any: the learning rate of each step, and no more steps than that.
    std::vector<double> rates = {};
  };

  struct Progress {
    int64_t batches = 0;
    bool has_ended = false;
  };

  /// `state` is what its steps train, if they do. It collects their first `collected` outputs.
  explicit BatchLoop(std::shared_ptr<TrainState> state = nullptr, size_t collected = 0);

  const std::shared_ptr<TrainState>& state() const { return state_; }

  /// For the keys of steps that are of no use once this loop has gone.
  const std::shared_ptr<CacheOwner>& owner() const { return owner_; }

  /// Goes over to the step for `key`. If the cache has none it gives false, and adopt() must
  /// follow.
  bool select(ProgramKey key);
  void adopt(std::unique_ptr<Step> step);
  /// Leaves the current step in the cache, for a later loop.
  void put_back();

  Step& step() const;

  /// Runs the step on the loaded batch, and then on those that the limits allow.
  Progress run(int64_t padding, const Limits& limits);
  /// In place of run(), on a rank that has no batch left while others do. It takes their update.
  void run_without_batch(const Limits& limits);

  /// Over every shape of batch.
  void reset_metric();
  Metric::Totals metric_totals() const;

  /// For each collected output, its value for each batch so far: on the CPU, and without padding.
  const std::vector<std::vector<NDArray>>& collected() const { return collected_; }

 private:
  void start_metrics();
  void collect();

  std::shared_ptr<CacheOwner> owner_ = std::make_shared<CacheOwner>();
  std::shared_ptr<TrainState> state_;
  std::optional<ProgramKey> key_;
  std::unique_ptr<Step> step_;
  /// Those that have scored since the reset. They are held here since the cache may drop a step.
  std::vector<std::shared_ptr<Metric>> metrics_;
  bool has_metrics_of_step_ = false;
  std::vector<std::vector<NDArray>> collected_;
};

}  // namespace mx
