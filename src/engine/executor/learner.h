#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "executor/gradient_sum.h"
#include "executor/optimizer.h"
#include "kvstore/kvstore.h"

namespace mx {

/// The weights that a run trains, with their optimizer. The trainers for every shape of batch share
/// it. A replica is one context's set of the weights, and takes one part of each batch.
class Learner {
 public:
  using Weights = std::vector<NDArray>;

  /// Each replica has a context, and weights there with the same values as the others'. Replicas
  /// on one device have the very same arrays. With no optimizer, the caller updates weights() from
  /// gradients() after each step, and then calls publish().
  Learner(const std::vector<Context>& contexts, std::vector<Weights> replicas,
          const std::optional<OptimizerParams>& optimizer, Placement placement = {});

  /// Records the gradients of the builder's losses, and what becomes of them. A lone replica's
  /// update is fused into the same program. Several need update() after their programs.
  void record_backward(Builder& builder, size_t replica);

  /// Sums the gradients of the first `count` replicas, and updates every replica with the sum.
  void update(size_t count);

  void set_learning_rate(double rate);

  const Weights& weights() const { return sites_.front().weights; }
  const std::vector<NDArray>& gradients() const { return sites_.front().gradients.views; }
  void publish() const;

  /// Whether the weight nearest to the outputs is free of NaN and infinities. Once they appear they
  /// stay, so one look an epoch finds them. Waits for the device.
  bool has_finite_weights() const;

 private:
  /// A set of the weights that is updated where it lies.
  struct Site {
    Weights weights;
    Gradients gradients;
    std::optional<Optimizer> optimizer;
    /// Null if the update is fused into the trainers' programs, or is the caller's.
    std::unique_ptr<Program> program;

    void record_update(Builder& builder, const Tensors& of_weights);
  };

  void add_site(Context context, Weights weights, const std::optional<OptimizerParams>& optimizer);

  std::vector<Weights> replicas_;
  /// Only with several replicas.
  std::optional<GradientSum> sum_;
  std::vector<Site> sites_;
  bool updates_once_;
};

}  // namespace mx
