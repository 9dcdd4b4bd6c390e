#include "training/train_state.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "graph/differentiate.h"
#include "training/device_step.h"

namespace mx {
namespace {

Tensors load_all(Builder& builder, const std::vector<NDArray>& arrays) {
  Tensors tensors;
  for (const NDArray& array : arrays) tensors.push_back(builder.load(array));
  return tensors;
}

/// The position of the first context that is on the same device as `context`, or else their number.
size_t first_on_device(const std::vector<Context>& contexts, Context context) {
  const auto found = std::find_if(contexts.begin(), contexts.end(), [&](Context other) {
    return &device_for(other) == &device_for(context);
  });
  return static_cast<size_t>(found - contexts.begin());
}

}  // namespace

TrainState::TrainState(const std::vector<Context>& contexts, std::vector<Weights> replicas,
                       const std::optional<OptimizerParams>& optimizer, Placement placement,
                       Communicators peers)
    : replicas_(std::move(replicas)),
      job_(peers.job),
      updates_once_((placement.updates_once && !peers.cards) || !optimizer) {
  ensure(!contexts.empty() && contexts.size() == replicas_.size(), "each replica has a context");
  if (contexts.size() == 1 && !job_ && !peers.cards) {
    add_master(contexts[0], replicas_[0], optimizer);
    return;
  }
  const Context hub = placement.sums_on_cpu ? Context{} : contexts[0];
  if (peers.cards) {
    all_reduce_.emplace(replicas_[0], contexts, *peers.cards);
  } else {
    sum_.emplace(replicas_[0], contexts, hub);
  }
  if (!updates_once_) {
    for (size_t i = 0; i < contexts.size(); ++i) {
      if (first_on_device(contexts, contexts[i]) == i)
        add_master(contexts[i], replicas_[i], optimizer);
    }
  } else if (const size_t beside = first_on_device(contexts, hub); beside < contexts.size()) {
    add_master(hub, replicas_[beside], optimizer);
  } else {
    Weights copies;
    for (const NDArray& weight : replicas_[0]) copies.push_back(weight.copy_to(hub));
    add_master(hub, std::move(copies), optimizer);
  }
}

void TrainState::add_master(Context context, Weights weights,
                            const std::optional<OptimizerParams>& optimizer) {
  MasterCopy& master = masters_.emplace_back();
  master.weights = std::move(weights);
  if (optimizer) master.optimizer.emplace(*optimizer, context);
  if (!sum_ && !all_reduce_) {
    if (!optimizer) master.gradients = Gradients(master.weights, context);
    return;
  }
  master.gradients = summed_on(context, master.weights);
  if (!optimizer) return;
  Builder builder;
  master.record_update(builder, load_all(builder, master.gradients.views));
  master.program = std::make_unique<Program>(builder, context);
}

Gradients TrainState::summed_on(Context context, const Weights& weights) const {
  // Each card has a master, in the order of the replicas.
  if (all_reduce_) return all_reduce_->part(masters_.size() - 1);
  const bool is_beside_sum = &device_for(context) == &sum_->total().all.device();
  return is_beside_sum ? sum_->total() : Gradients(weights, context);
}

void TrainState::MasterCopy::record_update(Builder& builder, const Tensors& of_weights) {
  if (!optimizer) return gradients.store(builder, of_weights);
  builder.begin_label("The optimizer");
  const Tensors updated = optimizer->step(load_all(builder, weights), of_weights);
  for (size_t i = 0; i < weights.size(); ++i) builder.store(weights[i], updated[i]);
}

void TrainState::record_backward(Builder& builder, size_t replica) {
  const Tensors gradients = differentiate(builder, {}, load_all(builder, replicas_.at(replica)));
  if (sum_ || all_reduce_) {
    (sum_ ? sum_->part(replica) : all_reduce_->part(replica)).store(builder, gradients);
  } else {
    masters_.front().record_update(builder, gradients);
  }
}

void TrainState::split(Program& program, size_t replica) const {
  if (all_reduce_) program.split_after(all_reduce_->buckets_of(replica));
}

void TrainState::step(size_t count, FunctionRef<void(int)> launch) {
  if (all_reduce_) {
    all_reduce_->add_up(count, launch);
  } else {
    launch(0);
    if (!sum_) return;
    const NDArray& total = sum_->add_up(count);
    if (job_) job_->sum(total);
  }
  for (MasterCopy& master : masters_) {
    if (!master.program) return;
    if (sum_) master.gradients.all.copy_from(sum_->total().all);
    master.program->run();
  }
  broadcast();
}

void TrainState::broadcast() const {
  if (!updates_once_) return;
  for (const Weights& replica : replicas_) {
    for (size_t i = 0; i < replica.size(); ++i) replica[i].copy_from(weights()[i]);
  }
}

void TrainState::set_learning_rate(double rate) {
  for (MasterCopy& master : masters_) {
    if (master.optimizer) master.optimizer->set_learning_rate(rate);
  }
}

std::vector<NDArray> TrainState::optimizer_state() const {
  const std::optional<Optimizer>& optimizer = masters_.front().optimizer;
  return optimizer ? optimizer->state() : std::vector<NDArray>();
}

void TrainState::restore(const std::vector<NDArray>& saved) const {
  if (saved.size() != optimizer_state().size()) {
    fail(ErrorKind::kArgument, "The saved optimizer has ", saved.size(),
         " arrays of state, but this one has ", optimizer_state().size(), ".");
  }
  for (const MasterCopy& master : masters_) {
    if (!master.optimizer) continue;
    const std::vector<NDArray> arrays = master.optimizer->state();
    for (size_t i = 0; i < arrays.size(); ++i) arrays[i].copy_from(saved[i]);
  }
}

bool TrainState::has_finite_weights() const {
  return weights().empty() || is_finite(weights().back());
}

}  // namespace mx
