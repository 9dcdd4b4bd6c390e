#include "training/learner.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "graph/differentiate.h"
#include "training/pass.h"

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

Learner::Learner(const std::vector<Context>& contexts, std::vector<Weights> replicas,
                 const std::optional<OptimizerParams>& optimizer, Placement placement, Team team)
    : replicas_(std::move(replicas)),
      job_(team.job),
      updates_once_((placement.updates_once && !team.cards) || !optimizer) {
  ensure(!contexts.empty() && contexts.size() == replicas_.size(), "each replica has a context");
  if (contexts.size() == 1 && !job_ && !team.cards) {
    add_site(contexts[0], replicas_[0], optimizer);
    return;
  }
  const Context hub = placement.sums_on_cpu ? Context{} : contexts[0];
  if (team.cards) {
    card_sum_.emplace(replicas_[0], contexts, *team.cards);
  } else {
    sum_.emplace(replicas_[0], contexts, hub);
  }
  if (!updates_once_) {
    for (size_t i = 0; i < contexts.size(); ++i) {
      if (first_on_device(contexts, contexts[i]) == i)
        add_site(contexts[i], replicas_[i], optimizer);
    }
  } else if (const size_t beside = first_on_device(contexts, hub); beside < contexts.size()) {
    add_site(hub, replicas_[beside], optimizer);
  } else {
    Weights copies;
    for (const NDArray& weight : replicas_[0]) copies.push_back(weight.copy_to(hub));
    add_site(hub, std::move(copies), optimizer);
  }
}

void Learner::add_site(Context context, Weights weights,
                       const std::optional<OptimizerParams>& optimizer) {
  Site& site = sites_.emplace_back();
  site.weights = std::move(weights);
  if (optimizer) site.optimizer.emplace(*optimizer, context);
  if (!sum_ && !card_sum_) {
    if (!optimizer) site.gradients = Gradients(site.weights, context);
    return;
  }
  site.gradients = summed_on(context, site.weights);
  if (!optimizer) return;
  Builder builder;
  site.record_update(builder, load_all(builder, site.gradients.views));
  site.program = std::make_unique<Program>(builder, context);
}

Gradients Learner::summed_on(Context context, const Weights& weights) const {
  // Each card has a site, in the order of the replicas.
  if (card_sum_) return card_sum_->part(sites_.size() - 1);
  const bool is_beside_sum = &device_for(context) == &sum_->total().all.device();
  return is_beside_sum ? sum_->total() : Gradients(weights, context);
}

void Learner::Site::record_update(Builder& builder, const Tensors& of_weights) {
  if (!optimizer) return gradients.store(builder, of_weights);
  builder.begin_label("The optimizer");
  const Tensors updated = optimizer->step(load_all(builder, weights), of_weights);
  for (size_t i = 0; i < weights.size(); ++i) builder.store(weights[i], updated[i]);
}

void Learner::record_backward(Builder& builder, size_t replica) {
  const Tensors gradients = differentiate(builder, {}, load_all(builder, replicas_.at(replica)));
  if (sum_ || card_sum_) {
    (sum_ ? sum_->part(replica) : card_sum_->part(replica)).store(builder, gradients);
  } else {
    sites_.front().record_update(builder, gradients);
  }
}

void Learner::split(Program& program, size_t replica) const {
  if (card_sum_) program.split_after(card_sum_->buckets_of(replica));
}

void Learner::step(size_t count, FunctionRef<void(int)> launch) {
  if (card_sum_) {
    card_sum_->add_up(count, launch);
  } else {
    launch(0);
    if (!sum_) return;
    const NDArray& total = sum_->add_up(count);
    if (job_) job_->sum(total);
  }
  for (Site& site : sites_) {
    if (!site.program) return;
    if (sum_) site.gradients.all.copy_from(sum_->total().all);
    site.program->run();
  }
  publish();
}

void Learner::publish() const {
  if (!updates_once_) return;
  for (const Weights& replica : replicas_) {
    for (size_t i = 0; i < replica.size(); ++i) replica[i].copy_from(weights()[i]);
  }
}

void Learner::set_learning_rate(double rate) {
  for (Site& site : sites_) {
    if (site.optimizer) site.optimizer->set_learning_rate(rate);
  }
}

std::vector<NDArray> Learner::state() const {
  const std::optional<Optimizer>& optimizer = sites_.front().optimizer;
  return optimizer ? optimizer->state() : std::vector<NDArray>();
}

void Learner::restore(const std::vector<NDArray>& saved) const {
  if (saved.size() != state().size()) {
    fail(ErrorKind::kArgument, "The saved optimizer has ", saved.size(),
         " arrays of state, but this one has ", state().size(), ".");
  }
  for (const Site& site : sites_) {
    if (!site.optimizer) continue;
    const std::vector<NDArray> arrays = site.optimizer->state();
    for (size_t i = 0; i < arrays.size(); ++i) arrays[i].copy_from(saved[i]);
  }
}

bool Learner::has_finite_weights() const {
  return weights().empty() || is_finite(weights().back());
}

}  // namespace mx
