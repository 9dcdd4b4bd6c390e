// The batch loop of R/model-loop.R, and the steps that it runs.

#include <algorithm>
#include <memory>
#include <utility>

#include "backend/backends.h"
#include "bindings/cache_keys.h"
#include "bindings/io.h"
#include "bindings/module.h"
#include "bindings/objects.h"
#include "bindings/training_values.h"
#include "runtime/deferred_check.h"
#include "training/batch_loop.h"
#include "training/data_parallel_step.h"
#include "training/inference_step.h"
#include "training/training_step.h"

namespace mx::r {
namespace {

const ClosableHandle<BatchLoop> kLoop({"MXLoopHandle"}, "a loop over batches");
const Handle<Arena> kArena({"MXArenaHandle"}, "an arena");

BatchLoop& as_loop(SEXP handle) { return *open_object(kLoop, handle, "loop"); }

/// From the arrays `fed`, and the `fields` that fill them, which count from 1.
std::vector<Feed> as_feeds(SEXP list) {
  SEXP fields = element(list, "fields");
  const std::vector<std::string> variables = names_of(fields);
  std::vector<Feed> feeds;
  for (const NDArray& array : as_ndarrays(element(list, "fed"), "fed")) {
    const double field = number_at(fields, static_cast<R_xlen_t>(feeds.size()));
    feeds.push_back({static_cast<size_t>(field) - 1, array, variables.at(feeds.size())});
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
  for (const NDArray& array : as_ndarrays(element(list, "own"), "own")) {
    network.own_bytes += array.bytes();
  }
  network.unjoinable = as_strings(element(list, "unjoinable"), "unjoinable");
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
  if (SEXP precision = element(list, "precision"); precision != R_NilValue) {
    network.precision = precision_named(as_string(precision, "precision"));
  }
  return network;
}

std::unique_ptr<Step> compile_step(SEXP network, const std::shared_ptr<TrainState>& state) {
  std::vector<Network> parts;
  for (SEXP part : as_list(element(network, "parts"), "parts")) parts.push_back(as_network(part));
  if (!parts.empty()) {
    return std::make_unique<DataParallelStep>(as_feeds(network), std::move(parts), state,
                                              as_number(element(network, "share"), "share"));
  }
  if (state) return std::make_unique<TrainingStep>(as_network(network), *state);
  std::vector<InferenceStep::Copy> copies;
  for (SEXP copy : as_list(element(network, "copies"), "copies")) {
    copies.push_back(
        {unwrap_ndarray(element(copy, "from"), "from"), unwrap_ndarray(element(copy, "to"), "to")});
  }
  return std::make_unique<InferenceStep>(as_network(network), copies);
}

const InferenceStep& inference_step(SEXP loop) {
  return dynamic_cast<const InferenceStep&>(as_loop(loop).step());
}

SEXP arena_create() { return kArena.wrap(std::make_shared<Arena>()); }
void arena_close(SEXP arena) { kArena.get(arena, "arena").memory = {}; }

SEXP loop_create(SEXP state, SEXP collected) {
  return wrap_open(kLoop,
                   std::make_shared<BatchLoop>(
                       state == R_NilValue ? nullptr : open_object(kTrainState, state, "state"),
                       static_cast<size_t>(as_count(collected, "collected"))));
}

void loop_close(SEXP loop) { kLoop.get(loop, "loop").reset(); }

/// Whether the cache had a step for this `batch`. It is shared by the loops that have the same
/// `identity`, and is this loop's alone if that is NULL.
SEXP loop_select(SEXP handle, SEXP identity, SEXP batch) {
  BatchLoop& loop = as_loop(handle);
  ProgramKey key("step");
  if (identity == R_NilValue) key.add(loop.owner());
  add_to_key(key, identity);
  add_to_key(key, batch);
  return to_r(loop.select(std::move(key)));
}

/// For a network, or for the feeds of a whole batch and the networks that are its `parts`.
void loop_compile(SEXP handle, SEXP network) {
  BatchLoop& loop = as_loop(handle);
  loop.adopt(compile_step(network, loop.state()));
}

void loop_put_back(SEXP loop) { as_loop(loop).put_back(); }

/// The current step's fed `arrays` and their `fields`, both named by variable.
SEXP loop_feeds(SEXP loop) {
  std::vector<std::string> variables;
  std::vector<NDArray> arrays;
  std::vector<double> positions;
  for (const Feed& feed : as_loop(loop).step().feeds()) {
    variables.push_back(feed.variable);
    arrays.push_back(feed.array);
    positions.push_back(static_cast<double>(feed.field + 1));
  }
  const Protected fields(to_r(positions));
  Rf_setAttrib(fields, R_NamesSymbol, Protected(to_r(variables)));
  return Record().add("arrays", to_r(arrays, variables)).add("fields", fields).finish();
}

/// Loads the next batch and gives its padding, or NULL if there is none.
SEXP loop_load_next(SEXP loop, SEXP batches) {
  DataIterator& iterator = *as_iterator(batches);
  if (!iterator.next()) return R_NilValue;
  as_loop(loop).step().load(iterator);
  return to_r(static_cast<double>(iterator.padding()));
}

/// `padding` is NULL if no batch is loaded. With an iterator as `batches`, the loop goes on to its
/// next batches until `seconds` have passed or it has used the learning `rates`, if any are given.
SEXP loop_run(SEXP handle, SEXP padding, SEXP batches, SEXP seconds, SEXP rates) {
  BatchLoop::Limits limits;
  if (batches != R_NilValue) limits.batches = &*as_iterator(batches);
  limits.seconds = as_number(seconds, "seconds");
  for (R_xlen_t i = 0; i < Rf_xlength(rates); ++i) limits.rates.push_back(number_at(rates, i));
  BatchLoop::Progress progress{1, false};
  if (padding == R_NilValue) {
    as_loop(handle).run_without_batch(limits);
  } else {
    progress = as_loop(handle).run(as_count(padding, "num.pad()"), limits);
  }
  return Record()
      .add("batches", to_r(static_cast<double>(progress.batches)))
      .add("has_ended", to_r(progress.has_ended))
      .finish();
}

/// The last batch's `label` and first output as R values, without the padding.
SEXP loop_last_batch(SEXP loop) {
  const Step& step = as_loop(loop).step();
  const auto values = [&](const NDArray& array) {
    return values_to_r(step.without_padding(array));
  };
  return Record()
      .add("label", step.label() ? values(step.label()) : R_NilValue)
      .add("pred", values(step.output(0)))
      .finish();
}

void loop_reset_metric(SEXP loop) { as_loop(loop).reset_metric(); }
SEXP loop_metric_totals(SEXP loop) { return totals_to_r(as_loop(loop).metric_totals()); }

SEXP loop_has_diverged(SEXP handle) {
  const BatchLoop& loop = as_loop(handle);
  return to_r(!loop.state()->has_finite_weights() || !loop.step().has_finite_outputs());
}

SEXP loop_is_random(SEXP loop) { return to_r(inference_step(loop).is_random()); }

/// Copies of the last batch's outputs, on their device.
SEXP loop_outputs(SEXP loop) {
  const Network& network = inference_step(loop).network();
  return make_list(network.symbol.outputs(), [&](size_t i) {
    return to_r(inference_step(loop).output(i).copy_to(network.context));
  });
}

/// The batches of one output as one R array, with the samples last.
SEXP join_batches(const std::vector<NDArray>& batches, const std::string& name) {
  const auto with_rows = [](Shape shape, int64_t rows) {
    shape.resize(std::max<size_t>(shape.size(), 1));
    shape[0] = rows;
    return shape;
  };
  const Shape& first = batches.at(0).shape();
  int64_t rows = 0;
  for (const NDArray& batch : batches) {
    if (with_rows(batch.shape(), 0) != with_rows(first, 0)) {
      fail(ErrorKind::kShape, "The output \"", name, "\" has dim ", first,
           " for one batch and dim ", batch.shape(), " for another, so they cannot be joined.");
    }
    rows += batch.shape().empty() ? 1 : batch.shape()[0];
  }
  const Shape shape = with_rows(first, rows);
  const Protected values(allocate(REALSXP, element_count(shape)));
  double* next = REAL(values);
  for (const NDArray& batch : batches) {
    batch.read(next, DType::kFloat64);
    next += batch.size();
  }
  if (shape.size() > 1) Rf_setAttrib(values, R_DimSymbol, Protected(shape_to_r(shape)));
  return values;
}

SEXP loop_collected(SEXP loop) {
  const InferenceStep& step = inference_step(loop);
  const std::vector<std::vector<NDArray>>& collected = as_loop(loop).collected();
  const std::vector<std::string>& unjoinable = step.network().unjoinable;
  std::vector<std::string> names = step.network().symbol.outputs();
  names.resize(collected.size());
  return make_list(names, [&](size_t i) {
    const Shape shape = step.output(i).shape();
    const bool is_one_whole_batch = collected[i].size() == 1 && collected[i][0].shape() == shape;
    if (!is_one_whole_batch && std::count(unjoinable.begin(), unjoinable.end(), names[i]) > 0) {
      fail(ErrorKind::kShape, "For one batch, the output \"", names[i], "\" has dim ", shape,
           ". Its samples are not last, so batches cannot be joined. Predict all samples in one "
           "batch, or add mx.symbol.SwapAxis().");
    }
    return join_batches(collected[i], names[i]);
  });
}

/// NA if it is not known.
SEXP batches_count(SEXP batches) {
  const std::optional<int64_t> count = as_iterator(batches)->batch_count();
  return to_r(count ? static_cast<double>(*count) : NA_REAL);
}

/// See gpu_step_counts() in R.
SEXP step_counts(SEXP state, SEXP network) {
  double launches = 0;
  double bytes = 0;
  for (const KernelSpec& spec : training_kernels(
           as_network(network), *open_object(kTrainState, state, "state"), counting_device())) {
    const gpu::KernelCounts counts = count_work(spec);
    launches += static_cast<double>(counts.launches);
    bytes += counts.bytes_outside_convolutions;
  }
  return Record().add("launches", to_r(launches)).add("bytes", to_r(bytes)).finish();
}

void report_warnings() { report_deferred_checks(true); }

const Module kModule("batch_loop", {MX_FUNCTION(arena_create),       MX_FUNCTION(arena_close),
                                    MX_FUNCTION(loop_create),        MX_FUNCTION(loop_close),
                                    MX_FUNCTION(loop_select),        MX_FUNCTION(loop_compile),
                                    MX_FUNCTION(loop_put_back),      MX_FUNCTION(loop_feeds),
                                    MX_FUNCTION(loop_load_next),     MX_FUNCTION(loop_run),
                                    MX_FUNCTION(loop_last_batch),    MX_FUNCTION(loop_reset_metric),
                                    MX_FUNCTION(loop_metric_totals), MX_FUNCTION(loop_has_diverged),
                                    MX_FUNCTION(loop_is_random),     MX_FUNCTION(loop_outputs),
                                    MX_FUNCTION(loop_collected),     MX_FUNCTION(batches_count),
                                    MX_FUNCTION(step_counts),        MX_FUNCTION(report_warnings)});

}  // namespace
}  // namespace mx::r
