#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <unordered_map>

#include "bindings/array_types.h"
#include "bindings/module.h"
#include "bindings/name_matching.h"
#include "bindings/objects.h"
#include "executor/executor.h"
#include "graph/infer_shapes.h"
#include "graph/training_hints.h"

namespace mx::r {
namespace {

/// One of an executor's lists of arrays.
struct ArrayGroup {
  ArrayGroup(std::vector<NDArray> group_arrays, std::vector<std::string> group_names)
      : arrays(std::move(group_arrays)), names(std::move(group_names)) {
    for (size_t i = 0; i < names.size(); ++i) positions.emplace(names[i], i);
  }

  std::vector<NDArray> arrays;
  std::vector<std::string> names;
  std::unordered_map<std::string, size_t> positions;
};

/// The names are kept, since a symbol walks its whole graph to list them.
struct Bound {
  Bound(const Symbol& symbol, Context context, std::vector<NDArray> arguments,
        std::vector<GradReq> requests, std::vector<NDArray> states)
      : executor(symbol, context, std::move(arguments), std::move(requests), std::move(states)),
        groups{ArrayGroup(executor.arguments(), symbol.arguments()),
               ArrayGroup(executor.gradients(), symbol.arguments()),
               ArrayGroup(executor.auxiliary_states(), symbol.auxiliary_states()),
               ArrayGroup(executor.outputs(), symbol.outputs())} {}

  Executor executor;
  std::array<ArrayGroup, 4> groups;
};

const Handle<Bound> kExecutor({"Rcpp_MXExecutor"}, "an executor");

/// Copies of the groups, and then the groups themselves.
const std::vector<std::string>& field_names() {
  static const std::vector<std::string> names{"arg.arrays",     "grad.arrays",    "aux.arrays",
                                              "outputs",        "ref.arg.arrays", "ref.grad.arrays",
                                              "ref.aux.arrays", "ref.outputs"};
  return names;
}

constexpr R_xlen_t kArguments = 0;
constexpr R_xlen_t kGradients = 1;

SEXP multipliers_key() {
  return unwind_protect([] { return Rf_install("multipliers"); });
}

void set_multipliers(SEXP array, SEXP multipliers) {
  if (array == R_NilValue || multipliers == R_NilValue) return;
  SEXP key = multipliers_key();
  unwind_protect([&] { return Rf_setAttrib(array, key, multipliers); });
}

/// An updater is given arrays and no symbol, so each carries its variable's `lr_mult` and
/// `wd_mult`. A gradient does even if there are none, since the weights may have come from another
/// executor.
void mark_multipliers(SEXP lists, const Symbol& symbol) {
  const Topology graph(symbol);
  std::vector<Attributes> attributes = resolved_attributes(graph);
  for (size_t i = 0; i < graph.arguments.size(); ++i) {
    Attributes& own = attributes[graph.arguments[i]];
    const bool has_any = own.count("__lr_mult__") + own.count("__wd_mult__") > 0;
    own.insert({{"__lr_mult__", "1"}, {"__wd_mult__", "1"}});
    const Protected values(to_r(std::vector<std::string>{own["__lr_mult__"], own["__wd_mult__"]}));
    const auto at = static_cast<R_xlen_t>(i);
    if (has_any) set_multipliers(VECTOR_ELT(VECTOR_ELT(lists, kArguments), at), values);
    set_multipliers(VECTOR_ELT(VECTOR_ELT(lists, kGradients), at), values);
  }
}

/// The live lists are made once, so that a training loop pays nothing to look at them.
SEXP wrap(const std::shared_ptr<Bound>& bound) {
  const Protected lists(make_list(bound->groups.size(), [&](size_t i) {
    return to_r(bound->groups[i].arrays, bound->groups[i].names);
  }));
  mark_multipliers(lists, bound->executor.symbol());
  return kExecutor.wrap(bound, lists);
}

bool is_among(const std::string& name, const std::vector<std::string>& known) {
  return std::find(known.begin(), known.end(), name) != known.end();
}

bool are_all_among(const std::vector<std::string>& names, const std::vector<std::string>& known) {
  return std::all_of(names.begin(), names.end(),
                     [&](const std::string& name) { return is_among(name, known); });
}

/// One for all the arguments, one each, or some by name. TRUE and FALSE are the spelling of early
/// versions.
std::vector<GradReq> as_requests(SEXP value, const char* arg,
                                 const std::vector<std::string>& arguments) {
  const Protected list(Rf_isVector(value) && !Rf_isFactor(value) ? Rf_coerceVector(value, VECSXP)
                                                                 : R_NilValue);
  std::vector<GradReq> requests;
  for (SEXP each : as_list(list, arg)) {
    requests.push_back(static_cast<GradReq>(TYPEOF(each) == LGLSXP
                                                ? static_cast<size_t>(as_flag(each, arg))
                                                : as_choice(each, arg, {"null", "write", "add"})));
  }
  const size_t count = arguments.size();
  const std::vector<std::string> names = names_of(list);
  const bool is_some = !names.empty() && names.size() < count && are_all_among(names, arguments);
  if (!is_some && requests.size() == 1) {
    requests.resize(count, GradReq{requests[0]});
    return requests;
  }
  if (!is_some && requests.size() != count) {
    reject(value, arg, text("one request, ", count, " of them, or some by name"));
  }
  std::vector<GradReq> ordered(count, GradReq::kNull);
  const std::vector<size_t> places = places_by_name(names, arguments, arg);
  for (size_t i = 0; i < places.size(); ++i) ordered[places[i]] = requests[i];
  return ordered;
}

void require_count(const char* arg, size_t given, const std::vector<std::string>& names) {
  if (given == names.size()) return;
  fail(ErrorKind::kArgument, "`", arg, "` has ", given, " arrays, but the symbol has ",
       names.size(), names.empty() ? "" : ": ", quoted_list(names), ".");
}

std::vector<NDArray> copies_in_order(const std::vector<NDArray>& arrays,
                                     const std::vector<size_t>& places, Context context) {
  std::vector<NDArray> copies(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) copies[places[i]] = arrays[i].copy_to(context);
  return copies;
}

/// Scripts pass a whole model's states for a part of its network, and MXNet took the first few.
std::vector<NDArray> bound_states(SEXP list, const std::vector<std::string>& expected,
                                  Context context) {
  std::vector<NDArray> arrays = as_ndarrays(list, "aux.arrays", false, context);
  if (arrays.empty()) return arrays;
  std::vector<std::string> names = names_of(list);
  if (arrays.size() > expected.size() && are_all_among(expected, names)) {
    for (size_t i = names.size(); i-- > 0;) {
      if (is_among(names[i], expected)) continue;
      arrays.erase(arrays.begin() + static_cast<std::ptrdiff_t>(i));
      names.erase(names.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
  if (arrays.size() < expected.size()) require_count("aux.arrays", arrays.size(), expected);
  // The surplus gets places of its own, so that an expected name there counts as out of place.
  std::vector<std::string> padded = expected;
  padded.resize(arrays.size(), "(surplus)");
  arrays = copies_in_order(arrays, places_by_name(names, padded, "aux.arrays"), context);
  arrays.resize(expected.size());
  return arrays;
}

SEXP exec_bind(SEXP handle, SEXP ctx, SEXP arg_arrays, SEXP aux_arrays, SEXP requests) {
  const Symbol& symbol = as_symbol(handle, "symbol");
  const Context context = as_context(ctx, "ctx");
  const std::vector<std::string> names = symbol.arguments();
  const std::vector<NDArray> given = as_ndarrays(arg_arrays, "arg.arrays", false, context);
  require_count("arg.arrays", given.size(), names);
  const std::vector<size_t> places = places_by_name(names_of(arg_arrays), names, "arg.arrays");
  const std::vector<GradReq> wanted = as_requests(requests, "grad.reqs", names);
  for (size_t i = 0; i < places.size(); ++i) {
    if (wanted[places[i]] == wanted[i] || are_all_among(names_of(requests), names)) continue;
    fail(ErrorKind::kArgument, "`arg.arrays` is not in the order of the symbol's arguments, so ",
         "`grad.reqs` could follow either. Name its elements too.");
  }
  return wrap(
      std::make_shared<Bound>(symbol, context, copies_in_order(given, places, context), wanted,
                              bound_states(aux_arrays, symbol.auxiliary_states(), context)));
}

/// The variables that layers use as weights, whatever they are called.
std::set<std::string> layer_weights(const Symbol& symbol) {
  const std::vector<std::string> weight_roles{"weight", "bias", "gamma", "beta", "parameters"};
  std::set<std::string> weights;
  for (const std::shared_ptr<Node>& node : Topology(symbol).nodes) {
    if (node->is_variable()) continue;
    const std::vector<std::string> roles = node->op->input_names(node->params);
    for (size_t i = 0; i < roles.size(); ++i) {
      const Node& input = *node->inputs[i].node;
      if (input.is_variable() && is_among(roles[i], weight_roles)) weights.insert(input.name);
    }
  }
  return weights;
}

SEXP exec_simple_bind(SEXP handle, SEXP ctx, SEXP request, SEXP fixed_param, SEXP known) {
  const Symbol& symbol = as_symbol(handle, "symbol");
  const Context context = as_context(ctx, "ctx");
  const std::vector<std::string> names = symbol.arguments();
  const std::vector<std::string> fixed = as_strings(fixed_param, "fixed.param");
  std::vector<GradReq> requests = as_requests(request, "grad.req", names);
  const InferredShapes shapes = infer_shapes(symbol, as_named_shapes(known, "..."));
  shapes.require_complete();

  const std::set<std::string> weights = layer_weights(symbol);
  std::vector<NDArray> arguments;
  for (size_t i = 0; i < names.size(); ++i) {
    arguments.push_back(NDArray::zeros(shapes.arguments[i], context));
    const bool is_fed = (ends_with(names[i], "data") || ends_with(names[i], "label")) &&
                        weights.count(names[i]) == 0;
    if (is_fed || is_among(names[i], fixed)) requests[i] = GradReq::kNull;
  }
  return wrap(
      std::make_shared<Bound>(symbol, context, arguments, requests, std::vector<NDArray>{}));
}

SEXP exec_is_random(SEXP handle) {
  const Topology topology(kExecutor.get(handle, "exec").executor.symbol());
  return to_r(std::any_of(topology.nodes.begin(), topology.nodes.end(), [](const auto& node) {
    return !node->is_variable() && node->op->is_random;
  }));
}

void exec_forward(SEXP handle, SEXP training) {
  kExecutor.get(handle, "exec").executor.forward(as_flag(training, "is.train"));
}

void exec_backward(SEXP handle, SEXP gradients) {
  Bound& bound = kExecutor.get(handle, "exec");
  // R's numbers keep all their digits, in case an output is float64.
  std::vector<NDArray> heads;
  for (SEXP head : as_list(gradients, "list(...)")) {
    const std::string arg = text("list(...)[[", heads.size() + 1, "]]");
    heads.push_back(typed_array(head, arg, Context{}, [](SEXP) { return DType::kFloat64; }));
  }
  const std::vector<std::string>& outputs = bound.groups.back().names;
  if (heads.size() > 1 && heads.size() <= outputs.size()) {
    // Names matter only if each is one output's. Loss layers may be left out, so only the order
    // does.
    const std::vector<std::string> names = names_of(gradients);
    std::map<size_t, NDArray> by_output;
    for (size_t i = 0; i < heads.size(); ++i) {
      if (std::count(outputs.begin(), outputs.end(), names[i]) != 1) break;
      by_output[bound.groups.back().positions.at(names[i])] = heads[i];
    }
    if (by_output.size() == heads.size()) {
      heads.clear();
      for (const auto& head : by_output) heads.push_back(head.second);
    }
  }
  bound.executor.backward(heads);
}

SEXP exec_field_names() { return to_r(field_names()); }

SEXP exec_field(SEXP handle, SEXP name) {
  const auto& groups = kExecutor.get(handle, "exec").groups;
  const size_t field = as_choice(name, "name", field_names());
  if (field >= groups.size()) {
    return VECTOR_ELT(companion_of(handle), static_cast<R_xlen_t>(field - groups.size()));
  }
  const ArrayGroup& group = groups[field];
  SEXP live = VECTOR_ELT(companion_of(handle), static_cast<R_xlen_t>(field));
  SEXP key = multipliers_key();
  return make_list(group.names, [&](size_t i) -> SEXP {
    const NDArray& array = group.arrays[i];
    if (!array) return R_NilValue;
    const Protected copy(to_r(array.copy_to(array.context())));
    set_multipliers(copy, Rf_getAttrib(VECTOR_ELT(live, static_cast<R_xlen_t>(i)), key));
    return copy;
  });
}

size_t position_of(const ArrayGroup& group, const std::string& name, const std::string& arg) {
  const auto found = group.positions.find(name);
  if (found != group.positions.end()) return found->second;
  if (name.empty()) {
    fail(ErrorKind::kArgument, "With `match.name = TRUE`, every array in `", arg,
         "` needs a name.");
  }
  fail(ErrorKind::kArgument, "The executor has no \"", name, "\" among its `", arg, "`.",
       suggest(name, group.names));
}

NDArray source_for(const NDArray& destination, SEXP value, const std::string& name) {
  if (value == R_NilValue) {
    fail(ErrorKind::kArgument, "`", name,
         "` is NULL. Use `skip.null = TRUE` to leave it as it is.");
  }
  if (!destination) fail(ErrorKind::kArgument, "`", name, "` was bound without a gradient.");
  NDArray source = is_ndarray(value) ? read_ndarray(value, name)
                                     : typed_array(value, name, destination.context(),
                                                   [&](SEXP) { return destination.dtype(); });
  if (source.shape() != destination.shape()) {
    fail(ErrorKind::kShape, "`", name, "` has dim ", source.shape(), ", but was bound with dim ",
         destination.shape(), ".");
  }
  if (is_real(destination.dtype()) || source.dtype() == destination.dtype()) return source;
  // A number that does not fit must be found before anything is written.
  NDArray converted = NDArray::empty(source.shape(), destination.context(), destination.dtype());
  converted.copy_from(source);
  return converted;
}

/// Nothing is written unless everything fits.
void exec_update(SEXP handle, SEXP which, SEXP list, SEXP match_name, SEXP skip_null) {
  const size_t index = as_choice(which, "name", field_names());
  const std::string& arg = field_names()[index];
  const ArrayGroup& group = kExecutor.get(handle, "exec").groups.at(index);
  const bool by_name = as_flag(match_name, "match.name");
  const bool skips_null = as_flag(skip_null, "skip.null");
  const std::vector<SEXP> values = as_list(list, "arg.arrays");
  const std::vector<std::string> names = names_of(list);
  if (!by_name) require_count("arg.arrays", values.size(), group.names);
  const std::vector<size_t> places =
      by_name ? std::vector<size_t>{} : places_by_name(names, group.names, "arg.arrays");

  std::vector<std::pair<size_t, NDArray>> copies;
  std::vector<SEXP> given(group.names.size(), R_NilValue);
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == R_NilValue && skips_null) continue;
    const size_t to = by_name ? position_of(group, names[i], arg) : places[i];
    if (given[to] != R_NilValue && given[to] != values[i])
      reject_repeated_name(names[i], "arg.arrays");
    given[to] = values[i];
    if (values[i] == R_NilValue && !group.arrays[to]) continue;
    copies.emplace_back(to, source_for(group.arrays[to], values[i], group.names[to]));
  }
  // A source may be one of the executor's own arrays, which an earlier copy would overwrite.
  for (auto copy = copies.begin(); copy != copies.end(); ++copy) {
    NDArray& source = copy->second;
    const auto overwrites = [&](const auto& earlier) {
      return group.arrays[earlier.first].shares_memory_with(source);
    };
    if (std::any_of(copies.begin(), copy, overwrites)) source = source.copy_to(source.context());
  }
  for (const auto& [to, source] : copies) group.arrays[to].copy_from(source);
}

const Module kModule("executor", {MX_FUNCTION(exec_bind), MX_FUNCTION(exec_simple_bind),
                                  MX_FUNCTION(exec_is_random), MX_FUNCTION(exec_forward),
                                  MX_FUNCTION(exec_backward), MX_FUNCTION(exec_field_names),
                                  MX_FUNCTION(exec_field), MX_FUNCTION(exec_update)});

}  // namespace
}  // namespace mx::r
