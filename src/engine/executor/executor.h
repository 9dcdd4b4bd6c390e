#pragma once

#include <array>
#include <memory>
#include <vector>

#include "graph/program.h"
#include "graph/symbol.h"

namespace mx {

enum class GradReq { kNull, kWrite, kAdd };

struct ExecutorOptions {
  /// Empty, or for each argument the array to take its gradient. An undefined one is made.
  std::vector<NDArray> gradients;
  /// If no gradient is wanted: whether the weights seldom change, and may be kept packed.
  bool packs_weights = false;
};

/// A symbol bound to arrays, with forward and backward as separate calls.
class Executor {
 public:
  /// Uses these very arrays, in the order of Symbol::arguments() and auxiliary_states(). With no
  /// auxiliary states given, they start as zeros.
  Executor(Symbol symbol, Context context, std::vector<NDArray> arguments,
           std::vector<GradReq> requests, std::vector<NDArray> auxiliary_states = {},
           const ExecutorOptions& options = {});

  void forward(bool training);

  /// Differentiates the last forward(). `head_gradients` has one array for each output, or one for
  /// each output that needs it: loss layers and blocked outputs do not.
  void backward(const std::vector<NDArray>& head_gradients = {});

  const Symbol& symbol() const { return symbol_; }
  Context context() const { return context_; }
  const std::vector<NDArray>& arguments() const { return arguments_; }
  /// Undefined where the request was kNull.
  const std::vector<NDArray>& gradients() const { return gradients_; }
  const std::vector<NDArray>& auxiliary_states() const { return auxiliary_states_; }
  const std::vector<NDArray>& outputs() const { return outputs_; }

 private:
  struct Compiled {
    std::unique_ptr<Program> program;
    /// For each output, where backward() puts its gradient. Undefined if none is needed.
    std::vector<NDArray> head_gradients;
  };

  Compiled& compiled(bool training);
  /// Returns the slot of each output's gradient.
  std::vector<int> record_backward(Builder& builder, const Tensors& outputs) const;
  bool has_gradients() const;

  Symbol symbol_;
  Context context_;
  std::vector<NDArray> arguments_;
  std::vector<GradReq> requests_;
  std::vector<NDArray> auxiliary_states_;
  std::vector<NDArray> gradients_;
  std::vector<NDArray> outputs_;
  /// For prediction and for training. Each is compiled when first needed.
  std::array<Compiled, 2> modes_;
  Compiled* last_forward_ = nullptr;
  bool packs_weights_;
};

}  // namespace mx
