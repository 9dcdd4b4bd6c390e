// Networks that are bound for training or prediction, and what they share.

#include <algorithm>
#include <memory>
#include <utility>

#include "bindings/io.h"
#include "bindings/module.h"
#include "bindings/objects.h"
#include "bindings/training_values.h"
#include "runtime/deferred_check.h"
#include "training/data_parallel_step.h"
#include "training/inference_step.h"
#include "training/training_step.h"

namespace mx::r {
namespace {

// These two are null once closed. R closes them so that their memory need not wait for the
// collector.
using OpenPass = std::unique_ptr<Step>;
using OpenLearner = std::shared_ptr<TrainState>;

const Handle<OpenPass> kPass({"MXPassHandle"}, "a bound network");
const Handle<OpenLearner> kLearner({"MXLearnerHandle"}, "the weights of a run");
const Handle<Arena> kArena({"MXArenaHandle"}, "an arena");

template <class Kind = Step>
Kind& as_pass(SEXP handle) {
  auto* pass = dynamic_cast<Kind*>(kPass.get(handle, "pass").get());
  if (pass == nullptr) fail(ErrorKind::kArgument, "This run has ended.");
  return *pass;
}

const OpenLearner& as_learner(SEXP handle) {
  const OpenLearner& learner = kLearner.get(handle, "learner");
  if (!learner) fail(ErrorKind::kArgument, "This run has ended.");
  return learner;
}

SEXP wrap_pass(OpenPass pass) { return kPass.wrap(std::make_shared<OpenPass>(std::move(pass))); }

DataIterator& as_batches(SEXP handle) { return *as_iterator(handle); }

/// From the arrays `fed`, and the `fields` that fill them, which count from 1.
std::vector<Feed> as_feeds(SEXP list) {
  std::vector<Feed> feeds;
  for (const NDArray& array : as_ndarrays(element(list, "fed"), "fed")) {
    const double field = number_at(element(list, "fields"), static_cast<R_xlen_t>(feeds.size()));
    feeds.push_back({static_cast<size_t>(field) - 1, array});
  }
  return feeds;
}

/// From the list that bind_network() makes.
Network as_network(SEXP list) {
  Network network;
  network.symbol = as_symbol(element(list, "symbol"), "symbol");
  network.context = as_context(element(list, "ctx"), "ctx");
  network.arguments = as_ndarrays(element(list, "arguments"), "arg.params");
  network.auxiliary_states = as_ndarrays(element(list, "aux"), "aux.params");
  network.feeds = as_feeds(list);
  if (SEXP score = element(list, "score"); score != R_NilValue) {
    network.score = score_named(as_string(score, "score"));
  }
  if (SEXP label = element(list, "label"); label != R_NilValue) {
    network.label = unwrap_ndarray(label, "label");
  }
  if (SEXP checks = element(list, "checks_labels"); checks != R_NilValue) {
    network.checks_labels = as_flag(checks, "checks_labels");
  }
  if (SEXP arena = element(list, "arena"); arena != R_NilValue) {
    network.arena = kArena.share(arena, "arena");
  }
  return network;
}

SEXP arena_create() { return kArena.wrap(std::make_shared<Arena>()); }
void arena_close(SEXP arena) { kArena.get(arena, "arena").memory = {}; }

/// `weights` has a list of arrays for each context. `settings` is NULL if R does the updates.
SEXP learner_create(SEXP contexts, SEXP weights, SEXP settings, SEXP kvstore) {
  std::vector<Context> places;
  for (SEXP context : as_list(contexts, "ctx")) places.push_back(as_context(context, "ctx"));
  std::vector<TrainState::Weights> replicas;
  for (SEXP each : as_list(weights, "weights")) replicas.push_back(as_ndarrays(each, "weights"));
  std::optional<OptimizerParams> optimizer;
  if (settings != R_NilValue) optimizer = as_optimizer(settings);
  const Placement placement = placement_of(as_string(kvstore, "kvstore"));
  return kLearner.wrap(std::make_shared<OpenLearner>(
      std::make_shared<TrainState>(places, std::move(replicas), optimizer, placement,
                                   Communicators::assemble(places, placement))));
}

void learner_close(SEXP learner) { kLearner.get(learner, "learner").reset(); }

void learner_set_rate(SEXP learner, SEXP rate) {
  as_learner(learner)->set_learning_rate(as_number(rate, "lr"));
}

SEXP learner_weights(SEXP learner) { return to_r(as_learner(learner)->weights()); }
SEXP learner_gradients(SEXP learner) { return to_r(as_learner(learner)->gradients()); }
void learner_publish(SEXP learner) { as_learner(learner)->publish(); }

SEXP learner_state(SEXP learner) { return to_r(as_learner(learner)->state()); }

void learner_restore(SEXP learner, SEXP state) {
  as_learner(learner)->restore(as_ndarrays(state, "state", false, Context{}));
}

/// For a rank that has no batch left, while others do.
void learner_idle(SEXP learner) {
  as_learner(learner)->step(0, [](int /*phase*/) {});
}

SEXP learner_has_diverged(SEXP learner, SEXP pass) {
  return to_r(!as_learner(learner)->has_finite_weights() || !as_pass(pass).has_finite_outputs());
}

/// For a network, or for the feeds of a whole batch and the networks that are its `parts`. It
/// trains the learner's weights, or with no learner only scores.
SEXP pass_create(SEXP network, SEXP handle) {
  const OpenLearner learner = handle == R_NilValue ? nullptr : as_learner(handle);
  std::vector<Network> parts;
  for (SEXP part : as_list(element(network, "parts"), "parts")) parts.push_back(as_network(part));
  if (!parts.empty()) {
    return wrap_pass(
        std::make_unique<DataParallelStep>(as_feeds(network), std::move(parts), learner,
                                           as_number(element(network, "share"), "share")));
  }
  if (learner) return wrap_pass(std::make_unique<TrainingStep>(as_network(network), *learner));
  return wrap_pass(std::make_unique<InferenceStep>(as_network(network), false));
}

SEXP predictor_create(SEXP network, SEXP collects) {
  return wrap_pass(
      std::make_unique<InferenceStep>(as_network(network), as_flag(collects, "collects")));
}

SEXP predictor_is_random(SEXP pass) { return to_r(as_pass<InferenceStep>(pass).is_random()); }

void predictor_rest(SEXP pass) { as_pass<InferenceStep>(pass).release_arena(); }

SEXP collected_to_r(const InferenceStep::Collected& output) {
  const Protected values(allocate(REALSXP, element_count(output.shape)));
  double* next = REAL(values);
  for (const std::vector<float>& piece : output.pieces) {
    next = std::copy(piece.begin(), piece.end(), next);
  }
  if (output.shape.size() > 1) {
    const Protected dim(shape_to_r(output.shape));
    Rf_setAttrib(values, R_DimSymbol, dim);
  }
  return values;
}

SEXP predictor_results(SEXP pass) {
  const auto& predictor = as_pass<InferenceStep>(pass);
  return make_list(predictor.network().symbol.outputs(),
                   [&](size_t i) { return collected_to_r(predictor.collected()[i]); });
}

void pass_close(SEXP pass) { kPass.get(pass, "pass").reset(); }

SEXP pass_run_epoch(SEXP pass, SEXP batches) {
  return to_r(static_cast<double>(as_pass(pass).run_epoch(as_batches(batches))));
}

SEXP pass_run_for(SEXP pass, SEXP batches, SEXP seconds) {
  const Step::Stretch stretch =
      as_pass(pass).run_for(as_batches(batches), as_number(seconds, "seconds"));
  return Record()
      .add("batches", to_r(static_cast<double>(stretch.batches)))
      .add("is_last", to_r(stretch.is_last))
      .finish();
}

/// NA if it is not known.
SEXP batches_count(SEXP batches) {
  const std::optional<int64_t> count = as_batches(batches).batch_count();
  return to_r(count ? static_cast<double>(*count) : NA_REAL);
}

void batches_reset(SEXP batches) { as_batches(batches).reset(); }

/// Loads the next batch and gives its padding, or NULL if there is none.
SEXP pass_load_next(SEXP pass, SEXP batches) {
  DataIterator& iterator = as_batches(batches);
  if (!iterator.next()) return R_NilValue;
  as_pass(pass).load(iterator);
  return to_r(static_cast<double>(iterator.padding()));
}

void pass_step(SEXP pass, SEXP padding) { as_pass(pass).step(as_count(padding, "num.pad()")); }

/// The last step's `label` and first output as R values, without the padding.
SEXP pass_batch(SEXP handle, SEXP label) {
  const Step& pass = as_pass(handle);
  const auto values = [&](const NDArray& array) {
    return values_to_r(pass.without_padding(array));
  };
  return Record()
      .add("label", label == R_NilValue ? label : values(unwrap_ndarray(label, "label")))
      .add("pred", values(pass.first_output()))
      .finish();
}

void pass_reset_metric(SEXP pass) { as_pass(pass).reset_metric(); }
SEXP pass_metric_totals(SEXP pass) { return totals_to_r(as_pass(pass).metric_totals()); }
void report_warnings() { report_deferred_checks(true); }

const Module kModule("passes", {MX_FUNCTION(arena_create),        MX_FUNCTION(arena_close),
                                MX_FUNCTION(learner_create),      MX_FUNCTION(learner_close),
                                MX_FUNCTION(learner_set_rate),    MX_FUNCTION(learner_weights),
                                MX_FUNCTION(learner_gradients),   MX_FUNCTION(learner_publish),
                                MX_FUNCTION(learner_state),       MX_FUNCTION(learner_restore),
                                MX_FUNCTION(learner_idle),        MX_FUNCTION(learner_has_diverged),
                                MX_FUNCTION(pass_create),         MX_FUNCTION(predictor_create),
                                MX_FUNCTION(predictor_is_random), MX_FUNCTION(predictor_results),
                                MX_FUNCTION(predictor_rest),      MX_FUNCTION(pass_close),
                                MX_FUNCTION(pass_run_epoch),      MX_FUNCTION(pass_run_for),
                                MX_FUNCTION(batches_count),       MX_FUNCTION(batches_reset),
                                MX_FUNCTION(pass_load_next),      MX_FUNCTION(pass_step),
                                MX_FUNCTION(pass_batch),          MX_FUNCTION(pass_reset_metric),
                                MX_FUNCTION(pass_metric_totals),  MX_FUNCTION(report_warnings)});

}  // namespace
}  // namespace mx::r
