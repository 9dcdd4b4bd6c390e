// The weights that are being trained, and their optimizer.

#include <memory>
#include <utility>

#include "bindings/module.h"
#include "bindings/objects.h"
#include "bindings/training_values.h"

namespace mx::r {
namespace {

TrainState& as_state(SEXP handle) { return *open_object(kTrainState, handle, "state"); }

/// `weights` has a list of arrays for each context. `settings` is NULL if R does the updates.
SEXP train_state_create(SEXP contexts, SEXP weights, SEXP settings, SEXP kvstore) {
  std::vector<Context> places;
  for (SEXP context : as_list(contexts, "ctx")) places.push_back(as_context(context, "ctx"));
  std::vector<TrainState::Weights> replicas;
  for (SEXP each : as_list(weights, "weights")) replicas.push_back(as_ndarrays(each, "weights"));
  std::optional<OptimizerParams> optimizer;
  if (settings != R_NilValue) optimizer = as_optimizer(settings);
  const Placement placement = placement_of(as_string(kvstore, "kvstore"));
  return wrap_open(kTrainState,
                   std::make_shared<TrainState>(places, std::move(replicas), optimizer, placement,
                                                Communicators::assemble(places, placement)));
}

void train_state_close(SEXP state) { kTrainState.get(state, "state").reset(); }

SEXP train_state_weights(SEXP state) { return to_r(as_state(state).weights()); }
SEXP train_state_gradients(SEXP state) { return to_r(as_state(state).gradients()); }
void train_state_broadcast(SEXP state) { as_state(state).broadcast(); }

SEXP optimizer_arrays(SEXP state) { return to_r(as_state(state).optimizer_state()); }

void optimizer_restore(SEXP state, SEXP arrays) {
  as_state(state).restore(as_ndarrays(arrays, "state", false, Context{}));
}

const Module kModule("train_state",
                     {MX_FUNCTION(train_state_create), MX_FUNCTION(train_state_close),
                      MX_FUNCTION(train_state_weights), MX_FUNCTION(train_state_gradients),
                      MX_FUNCTION(train_state_broadcast), MX_FUNCTION(optimizer_arrays),
                      MX_FUNCTION(optimizer_restore)});

}  // namespace
}  // namespace mx::r
