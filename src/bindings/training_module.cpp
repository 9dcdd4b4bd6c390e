// What training needs besides its steps: shapes, parameters, metrics and updaters.

#include <memory>
#include <numeric>

#include "base/random.h"
#include "bindings/cache_keys.h"
#include "bindings/module.h"
#include "bindings/objects.h"
#include "bindings/recording.h"
#include "bindings/routines.h"
#include "bindings/training_rows.h"
#include "bindings/training_values.h"
#include "graph/infer_shapes.h"
#include "training/device_step.h"
#include "training/frozen.h"
#include "training/updater.h"

namespace mx::r {
namespace {

const Handle<Updater> kUpdater({"MXUpdaterHandle"}, "an updater");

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
      .add("outputs", shapes_to_r(graph.outputs(), shapes.outputs))
      .add("unknown", to_r(shapes.unknown))
      .finish();
}

/// Whether inputs of these dims go with those of the `weights` that are MXNDArrays.
SEXP network_takes(SEXP symbol, SEXP inputs, SEXP weights) {
  std::map<std::string, Shape> known = as_named_shapes(inputs, "input.shape");
  const std::vector<SEXP> values = as_list(weights, "arg.params");
  const std::vector<std::string> names = names_of(weights);
  for (size_t i = 0; i < values.size(); ++i) {
    if (is_ndarray(values[i])) known.emplace(names[i], unwrap_ndarray(values[i], names[i]).shape());
  }
  try {
    infer_shapes(as_symbol(symbol, "symbol"), known);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kShape) throw;
    return to_r(false);
  }
  return to_r(true);
}

/// The variables that reach the outputs only through layers' `label`, whatever they are called.
SEXP loss_labels(SEXP symbol) {
  const Symbol& network = as_symbol(symbol, "symbol");
  const Topology graph(network);
  std::vector<bool> reaches_output(graph.nodes.size());
  const auto mark = [&](const Entry& entry) {
    reaches_output[graph.position.at(entry.node.get())] = true;
  };
  for (const Entry& head : network.heads()) mark(head);
  for (size_t at = graph.nodes.size(); at-- > 0;) {
    const Node& node = *graph.nodes[at];
    if (node.is_variable() || !reaches_output[at]) continue;
    const std::vector<std::string> roles = node.op->input_names(node.params);
    for (size_t i = 0; i < roles.size(); ++i) {
      if (roles[i] != "label") mark(node.inputs.at(i));
    }
  }
  std::vector<std::string> names;
  for (const int at : graph.arguments) {
    if (!reaches_output[at]) names.push_back(graph.nodes[at]->name);
  }
  return to_r(names);
}

/// Columns with a row for each input of each layer: the `layer`'s position, its `op`, the input's
/// `role` there, and the `variable` that it is, or "" for another layer's output.
SEXP layer_inputs(SEXP symbol) {
  const Topology graph(as_symbol(symbol, "symbol"));
  std::vector<double> layers;
  std::vector<std::string> ops;
  std::vector<std::string> roles;
  std::vector<std::string> variables;
  for (size_t at = 0; at < graph.nodes.size(); ++at) {
    const Node& node = *graph.nodes[at];
    if (node.is_variable()) continue;
    const std::vector<std::string> names = node.op->input_names(node.params);
    for (size_t i = 0; i < names.size(); ++i) {
      const Node& input = *node.inputs.at(i).node;
      layers.push_back(static_cast<double>(at + 1));
      ops.push_back(node.op->name);
      roles.push_back(names[i]);
      variables.push_back(input.is_variable() ? input.name : "");
    }
  }
  return Record()
      .add("layer", to_r(layers))
      .add("op", to_r(ops))
      .add("role", to_r(roles))
      .add("variable", to_r(variables))
      .finish();
}

SEXP symbol_freeze(SEXP symbol, SEXP fixed) {
  return to_r(freeze_statistics(as_symbol(symbol, "symbol"), as_strings(fixed, "fixed.param")));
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

/// Whether a network on this device can read it without a copy.
SEXP parameter_is_usable(SEXP value, SEXP ctx) {
  if (!is_ndarray(value)) return to_r(false);
  const NDArray& array = unwrap_ndarray(value, "value");
  // Narrower types are copied to float32 once, and not converted in every step.
  return to_r(size_of(array.dtype()) >= size_of(DType::kFloat32) &&
              &array.device() == &device_for(as_context(ctx, "ctx")));
}

void overwrite(const NDArray& to, const NDArray& from, const std::string& name) {
  if (from.shape() != to.shape()) {
    fail(ErrorKind::kShape, "`", name, "` has dim ", from.shape(), ", but had dim ", to.shape(),
         " at first.");
  }
  to.copy_from(from);
}

void overwrite_array(SEXP destination, SEXP value, SEXP arg) {
  const std::string name = as_string(arg, "arg");
  const NDArray& to = unwrap_ndarray(destination, "destination");
  overwrite(to, read_as_ndarray(value, name, to.context()), name);
}

/// As overwrite_array(), and gives whether every value is finite.
SEXP feed_array(SEXP destination, SEXP value, SEXP arg) {
  // The values are looked at where they lie, so that a device need not be waited for.
  const NDArray from = read_as_ndarray(value, as_string(arg, "arg"), Context{});
  overwrite(unwrap_ndarray(destination, "destination"), from, as_string(arg, "arg"));
  return to_r(is_finite(from));
}

/// A permutation of 1 to `count` that follows from the two numbers alone.
SEXP seeded_order(SEXP count, SEXP seed, SEXP draw) {
  std::vector<int32_t> order(static_cast<size_t>(as_count(count, "count")));
  std::iota(order.begin(), order.end(), 1);
  const int64_t number = as_count(seed, "seed", std::numeric_limits<int32_t>::min());
  shuffle(order,
          {static_cast<uint32_t>(number), 0, static_cast<uint32_t>(as_count(draw, "draw")), 0});
  return to_r(std::vector<double>(order.begin(), order.end()));
}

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

/// The update as part of the current trace. Its rate is set before each run.
SEXP updater_trace(SEXP handle, SEXP weight, SEXP grad) {
  Recording& recording = Recording::require_current();
  const std::shared_ptr<Updater> updater = kUpdater.share(handle, "updater");
  const std::vector<SEXP> weights = as_list(weight, "weight");
  const std::vector<SEXP> gradients = as_list(grad, "grad");
  updater->check_counts(weights.size(), gradients.size());
  std::vector<size_t> positions;
  Trace::Values inputs;
  std::string key = "update";
  for (size_t i = 0; i < weights.size(); ++i) {
    if (gradients[i] == R_NilValue) continue;
    const auto as_float32 = [](SEXP) { return DType::kFloat32; };
    inputs.push_back(recording.value_of(weights[i], "weight", as_float32));
    inputs.push_back(recording.value_of(gradients[i], "grad", as_float32));
    updater->admit(i, recording.trace().type_of(inputs[inputs.size() - 2]),
                   recording.trace().type_of(inputs.back()), recording.context());
    key += text(" ", positions.emplace_back(i));
  }
  const auto lowering = [updater, positions](Builder&, const Tensors& given) {
    return updater->record(positions, given);
  };
  const Trace::Values updated =
      recording.trace().add_work(key, inputs, lowering, cache_owner_of(handle));
  const Protected results(make_list(weights.size(), [](size_t) { return R_NilValue; }));
  for (size_t i = 0; i < positions.size(); ++i) {
    SET_VECTOR_ELT(results, static_cast<R_xlen_t>(positions[i]), recording.tracer_for(updated[i]));
  }
  Rf_setAttrib(results, R_NamesSymbol, Rf_getAttrib(weight, R_NamesSymbol));
  return results;
}

const Module kModule("training", {MX_FUNCTION(network_shapes), MX_FUNCTION(network_takes),
                                  MX_FUNCTION(loss_labels), MX_FUNCTION(layer_inputs),
                                  MX_FUNCTION(symbol_freeze), MX_FUNCTION(feed_array),
                                  MX_FUNCTION(samples_from_rows), MX_FUNCTION(parameter_copy),
                                  MX_FUNCTION(parameter_is_usable), MX_FUNCTION(overwrite_array),
                                  MX_FUNCTION(seeded_order), MX_FUNCTION(metric_totals),
                                  MX_FUNCTION(optimizer_check), MX_FUNCTION(updater_create),
                                  MX_FUNCTION(updater_update), MX_FUNCTION(updater_trace)});

}  // namespace

SEXP updater_set_rate(SEXP updater, SEXP rate) {
  return guard_function([&] {
    kUpdater.get(updater, "updater").set_learning_rate(as_number(rate, "lr"));
    return R_NilValue;
  });
}

}  // namespace mx::r
