#pragma once

#include <optional>
#include <vector>

#include "executor/optimizer.h"
#include "executor/pass.h"

namespace mx {

/// A training step: forward, metric, backward and update.
class Trainer : public Pass {
 public:
  /// `trained` lists positions in the network's arguments, which each step updates in place. With
  /// no optimizer, a step leaves their gradients in gradients() for the caller to apply.
  Trainer(Network bound, const std::vector<size_t>& trained,
          const std::optional<OptimizerParams>& optimizer);

  void set_learning_rate(double rate);
  const std::vector<NDArray>& gradients() const { return gradients_; }

  /// Whether the last step left NaN or an infinity in an output or in the weight nearest to the
  /// outputs. Once they appear they stay, so one look an epoch finds them. Waits for the device.
  bool has_diverged() const;

 private:
  std::optional<Optimizer> optimizer_;
  std::vector<NDArray> weights_;
  std::vector<NDArray> gradients_;
};

}  // namespace mx
