#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "graph/program.h"
#include "training/optimizer.h"

namespace mx {

/// Applies an optimizer to a list of weights, for training loops that the user writes.
class Updater {
 public:
  explicit Updater(const OptimizerParams& params) : params_(params) {}

  /// Returns new arrays, undefined where the gradient is, and leaves its arguments unchanged. A
  /// position in the lists stands for the same weight in every call.
  std::vector<NDArray> update(const std::vector<NDArray>& weights,
                              const std::vector<NDArray>& gradients, double learning_rate);

 private:
  struct Entry {
    /// Known from the first call that has a gradient here.
    std::optional<Shape> shape;
    /// Slots of the program, or -1 if it passes over this position.
    int weight = -1;
    int gradient = -1;
    int result = -1;
  };

  void admit(size_t position, const NDArray& weight, const NDArray& gradient);
  bool is_compiled_for(const std::vector<NDArray>& gradients) const;
  void compile(const std::vector<NDArray>& gradients);

  OptimizerParams params_;
  Context context_;
  std::optional<Optimizer> optimizer_;
  std::vector<Entry> entries_;
  std::unique_ptr<Program> program_;
};

}  // namespace mx
