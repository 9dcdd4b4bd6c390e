#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "kvstore/communicators.h"
#include "training/bucketed_all_reduce.h"
#include "training/gradient_sum.h"
#include "training/optimizer.h"

namespace mx {

/// The weights that a run trains, with their optimizer. The steps for every shape of batch share
/// it. A replica is one context's set of the weights, and takes one part of each batch.
class TrainState {
 public:
  using Weights = std::vector<NDArray>;

  /// Each replica has a context, and weights there with the same values as the others'. Replicas
  /// on one device have the very same arrays. With no optimizer, the caller updates weights() from
  /// gradients() after each step, and then calls broadcast().
  TrainState(const std::vector<Context>& contexts, std::vector<Weights> replicas,
             const std::optional<OptimizerParams>& optimizer, Placement placement = {},
             Communicators peers = {});

  /// Records the gradients of the builder's losses, and what becomes of them. A lone replica's
  /// update is fused into the same program. Several, or a rank of a job, run by step().
  void record_backward(Builder& builder, size_t replica);

  /// Cuts a replica's program into the phases that step() launches.
  void split(Program& program, size_t replica) const;

  /// Calls launch(phase) for the programs of the first `count` replicas, sums their gradients with
  /// those of other ranks, and updates every replica. A rank with no batch left has a count of 0.
  void step(size_t count, FunctionRef<void(int)> launch);

  void set_learning_rate(double rate);

  const Weights& weights() const { return masters_.front().weights; }
  const std::vector<NDArray>& gradients() const { return masters_.front().gradients.views; }
  /// Copies weights() to the replicas that were not updated in place.
  void broadcast() const;

  /// The optimizer's state, once a step has been compiled: the very arrays. restore() takes
  /// copies of those.
  std::vector<NDArray> optimizer_state() const;
  void restore(const std::vector<NDArray>& saved) const;

  /// Whether the weight nearest to the outputs is free of NaN and infinities. Once they appear they
  /// stay, so one look an epoch finds them. Waits for the device.
  bool has_finite_weights() const;

 private:
  /// A copy of the weights that the optimizer updates: one for all replicas, or one on each device.
  struct MasterCopy {
    Weights weights;
    Gradients gradients;
    std::optional<Optimizer> optimizer;
    /// Null if the update is fused into the steps' programs, or is the caller's.
    std::unique_ptr<Program> program;

    void record_update(Builder& builder, const Tensors& of_weights);
  };

  void add_master(Context context, Weights weights,
                  const std::optional<OptimizerParams>& optimizer);
  /// The arrays in which a master copy on this device finds the summed gradients.
  Gradients summed_on(Context context, const Weights& weights) const;

  std::vector<Weights> replicas_;
  /// With several replicas or ranks, exactly one of these two is set.
  std::optional<GradientSum> sum_;
  std::optional<BucketedAllReduce> all_reduce_;
  Job* job_;
  std::vector<MasterCopy> masters_;
  bool updates_once_;
};

}  // namespace mx
