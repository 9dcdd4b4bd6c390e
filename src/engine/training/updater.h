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

  // The parts of an update within another program.

  void check_counts(size_t weights, size_t gradients);
  /// Throws unless they suit each other, and the earlier updates at this position.
  void admit(size_t position, const TensorType& weight, const TensorType& gradient,
             Context context);
  /// `operands` has a weight and its gradient for each of the admitted `positions`. Gives the new
  /// weights.
  Tensors record(const std::vector<size_t>& positions, const Tensors& operands);
  void set_learning_rate(double rate);

 private:
  struct Entry {
    /// Known from the first call that has a gradient here.
    std::optional<TensorType> type;
    /// Slots of the program, or -1 if it passes over this position.
    int weight = -1;
    int gradient = -1;
    int result = -1;
  };

  bool is_compiled_for(const std::vector<NDArray>& gradients) const;
  void compile(const std::vector<NDArray>& gradients);

  OptimizerParams params_;
  Context context_;
  std::optional<Optimizer> optimizer_;
  std::vector<Entry> entries_;
  std::unique_ptr<Program> program_;
};

}  // namespace mx
