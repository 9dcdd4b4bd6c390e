#include <algorithm>
#include <memory>
#include <utility>

#include "bindings/io.h"
#include "bindings/module.h"
#include "bindings/objects.h"
#include "bindings/training_rows.h"
#include "executor/predictor.h"
#include "executor/trainer.h"
#include "executor/updater.h"
#include "graph/infer_shapes.h"
#include "runtime/watch.h"

namespace mx::r {
namespace {

/// Null once closed. R closes a pass so that its memory need not wait for the collector.
using OpenPass = std::unique_ptr<Pass>;

const Handle<OpenPass> kPass({"MXPassHandle"}, "a bound network");
const Handle<Updater> kUpdater({"MXUpdaterHandle"}, "an updater");

template <class Kind = Pass>
Kind& as_pass(SEXP handle) {
  auto* pass = dynamic_cast<Kind*>(kPass.get(handle, "pass").get());
  if (pass == nullptr) fail(ErrorKind::kArgument, "This run has ended.");
  return *pass;
}

SEXP wrap_pass(OpenPass pass) { return kPass.wrap(std::make_shared<OpenPass>(std::move(pass))); }

DataIterator& as_batches(SEXP handle) { return *as_iterator(handle); }

/// From R's positions, which count from 1.
std::vector<size_t> as_positions(SEXP values) {
  std::vector<size_t> positions;
  for (R_xlen_t i = 0; i < Rf_xlength(values); ++i) {
    positions.push_back(static_cast<size_t>(number_at(values, i)) - 1);
  }
  return positions;
}

/// From the list that bind_network() makes.
Network as_network(SEXP list) {
  Network network;
  network.symbol = as_symbol(element(list, "symbol"), "symbol");
  network.context = as_context(element(list, "ctx"), "ctx");
  network.arguments = as_ndarrays(element(list, "arguments"), "arg.params");
  network.auxiliary_states = as_ndarrays(element(list, "aux"), "aux.params");
  const std::vector<size_t> fields = as_positions(element(list, "fields"));
  for (const NDArray& array : as_ndarrays(element(list, "fed"), "fed")) {
    network.feeds.push_back({fields.at(network.feeds.size()), array});
  }
  if (SEXP score = element(list, "score"); score != R_NilValue) {
    network.score = score_named(as_string(score, "score"));
    network.label = unwrap_ndarray(element(list, "label"), "label");
  }
  return network;
}

OptimizerParams as_optimizer(SEXP settings) {
  return OptimizerParams::parse(as_attributes(settings, OptimizerParams::table()));
}

SEXP totals_to_r(Metric::Totals totals) {
  return to_r(std::vector<double>{totals.count, totals.sum});
}

SEXP shapes_to_r(const std::vector<std::string>& names, const std::vector<Shape>& shapes) {
  return make_list(names, [&](size_t i) { return shape_to_r(shapes[i]); });
}

/// Unlike symbol_infer_shapes(), it says which variables are left without a shape.
SEXP network_shapes(SEXP symbol, SEXP known) {
  const Symbol& graph = as_symbol(symbol, "symbol");
  const InferredShapes shapes = infer_shapes(graph, as_named_shapes(known, "input.shape"));
  return Record()
      .add("arguments", shapes_to_r(graph.arguments(), shapes.arguments))
      .add("aux", shapes_to_r(graph.auxiliary_states(), shapes.auxiliary_states))
      .add("unknown", to_r(shapes.unknown))
      .finish();
}

/// The variables that layers take as their `label`, whatever they are called.
SEXP loss_labels(SEXP symbol) {
  std::vector<std::string> names;
  for (const auto& node : Topology(as_symbol(symbol, "symbol")).nodes) {
    if (node->is_variable()) continue;
    const std::vector<std::string> roles = node->op->input_names(node->params);
    for (size_t i = 0; i < roles.size(); ++i) {
      const Node& input = *node->inputs.at(i).node;
      if (roles[i] == "label" && input.is_variable()) names.push_back(input.name);
    }
  }
  return to_r(names);
}

SEXP batch_shapes(SEXP batches) {
  std::vector<std::string> names;
  std::vector<Shape> shapes;
  for (const DataIterator::Field& field : as_batches(batches).fields()) {
    names.push_back(field.name);
    shapes.push_back(field.shape);
  }
  return shapes_to_r(names, shapes);
}

SEXP samples_from_rows(SEXP table, SEXP arg) {
  return to_r(rows_as_samples(table, as_string(arg, "arg")));
}

/// A float32 copy on a device, of an MXNDArray or an R array.
SEXP parameter_copy(SEXP value, SEXP ctx, SEXP arg) {
  const Context context = as_context(ctx, "ctx");
  const NDArray source = as_ndarray(value, as_string(arg, "arg"), context);
  if (!is_ndarray(value)) return to_r(source);
  const NDArray copy = NDArray::empty(source.shape(), context);
  copy.copy_from(source);
  return to_r(copy);
}

void overwrite_array(SEXP destination, SEXP value, SEXP arg) {
  const std::string name = as_string(arg, "arg");
  const NDArray& to = unwrap_ndarray(destination, "destination");
  const NDArray from = as_ndarray(value, name, to.context());
  if (from.shape() != to.shape()) {
    fail(ErrorKind::kShape, "`", name, "` has dim ", from.shape(), ", but had dim ", to.shape(),
         " at first.");
  }
  to.copy_from(from);
}

SEXP trainer_create(SEXP network, SEXP trained, SEXP settings) {
  std::optional<OptimizerParams> optimizer;
  if (settings != R_NilValue) optimizer = as_optimizer(settings);
  return wrap_pass(
      std::make_unique<Trainer>(as_network(network), as_positions(trained), optimizer));
}

void trainer_set_rate(SEXP pass, SEXP rate) {
  as_pass<Trainer>(pass).set_learning_rate(as_number(rate, "lr"));
}

SEXP trainer_gradients(SEXP pass) { return to_r(as_pass<Trainer>(pass).gradients()); }
SEXP trainer_has_diverged(SEXP pass) { return to_r(as_pass<Trainer>(pass).has_diverged()); }

SEXP predictor_create(SEXP network, SEXP collects) {
  return wrap_pass(std::make_unique<Predictor>(as_network(network), as_flag(collects, "collects")));
}

SEXP collected_to_r(const Predictor::Collected& output) {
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
  const auto& predictor = as_pass<Predictor>(pass);
  return make_list(predictor.network().symbol.outputs(),
                   [&](size_t i) { return collected_to_r(predictor.collected()[i]); });
}

void pass_close(SEXP pass) { kPass.get(pass, "pass").reset(); }

SEXP pass_run_epoch(SEXP pass, SEXP batches) {
  return to_r(static_cast<double>(as_pass(pass).run_epoch(as_batches(batches))));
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
  const Pass& pass = as_pass(handle);
  const auto values = [&](const NDArray& array) {
    return values_to_r(pass.without_padding(array));
  };
  return Record()
      .add("label", label == R_NilValue ? label : values(unwrap_ndarray(label, "label")))
      .add("pred", values(pass.outputs().front()))
      .finish();
}

Metric& metric_of(SEXP pass) {
  Metric* metric = as_pass(pass).metric();
  ensure(metric != nullptr, "the pass has a metric");
  return *metric;
}

void pass_reset_metric(SEXP pass) { metric_of(pass).reset(); }
SEXP pass_metric_totals(SEXP pass) { return totals_to_r(metric_of(pass).totals()); }
void report_warnings() { report_watches(true); }

SEXP metric_totals(SEXP score, SEXP label, SEXP pred) {
  const NDArray prediction = as_ndarray(pred, "pred", Context{});
  return totals_to_r(Metric::evaluate(score_named(as_string(score, "score")),
                                      as_ndarray(label, "label", prediction.context()),
                                      prediction));
}

void optimizer_check(SEXP settings) { as_optimizer(settings); }

SEXP updater_create(SEXP settings) {
  return kUpdater.wrap(std::make_shared<Updater>(as_optimizer(settings)));
}

SEXP updater_update(SEXP updater, SEXP weight, SEXP grad, SEXP rate) {
  const Protected results(
      to_r(kUpdater.get(updater, "updater")
               .update(as_ndarrays(weight, "weight", true), as_ndarrays(grad, "grad", true),
                       as_number(rate, "lr"))));
  Rf_setAttrib(results, R_NamesSymbol, Rf_getAttrib(weight, R_NamesSymbol));
  return results;
}

const Module kModule("training", {MX_FUNCTION(network_shapes),    MX_FUNCTION(loss_labels),
                                  MX_FUNCTION(batch_shapes),      MX_FUNCTION(samples_from_rows),
                                  MX_FUNCTION(parameter_copy),    MX_FUNCTION(overwrite_array),
                                  MX_FUNCTION(trainer_create),    MX_FUNCTION(trainer_set_rate),
                                  MX_FUNCTION(trainer_gradients), MX_FUNCTION(trainer_has_diverged),
                                  MX_FUNCTION(predictor_create),  MX_FUNCTION(predictor_results),
                                  MX_FUNCTION(pass_close),        MX_FUNCTION(pass_run_epoch),
                                  MX_FUNCTION(batches_reset),     MX_FUNCTION(pass_load_next),
                                  MX_FUNCTION(pass_step),         MX_FUNCTION(pass_batch),
                                  MX_FUNCTION(pass_reset_metric), MX_FUNCTION(pass_metric_totals),
                                  MX_FUNCTION(report_warnings),   MX_FUNCTION(metric_totals),
                                  MX_FUNCTION(optimizer_check),   MX_FUNCTION(updater_create),
                                  MX_FUNCTION(updater_update)});

}  // namespace
}  // namespace mx::r
