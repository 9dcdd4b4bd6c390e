#include <algorithm>
#include <array>
#include <unordered_map>

#include "bindings/module.h"
#include "bindings/objects.h"
#include "executor/executor.h"
#include "graph/infer_shapes.h"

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

/// The live lists are made once, so that a training loop pays nothing to look at them.
SEXP wrap(const std::shared_ptr<Bound>& bound) {
  const Protected lists(make_list(bound->groups.size(), [&](size_t i) {
    return to_r(bound->groups[i].arrays, bound->groups[i].names);
  }));
  return kExecutor.wrap(bound, lists);
}

/// One for all the arguments, or one each. TRUE and FALSE are the spelling of early versions.
std::vector<GradReq> as_requests(SEXP value, const char* arg, size_t count) {
  const Protected list(Rf_isVector(value) && !Rf_isFactor(value) ? Rf_coerceVector(value, VECSXP)
                                                                 : R_NilValue);
  std::vector<GradReq> requests;
  for (SEXP each : as_list(list, arg)) {
    requests.push_back(static_cast<GradReq>(TYPEOF(each) == LGLSXP
                                                ? static_cast<size_t>(as_flag(each, arg))
                                                : as_choice(each, arg, {"null", "write", "add"})));
  }
  if (requests.size() == 1) requests.resize(count, GradReq{requests[0]});
  if (requests.size() != count) reject(value, arg, text("one request, or ", count, " of them"));
  return requests;
}

std::vector<NDArray> copies_of(SEXP list, const char* arg, Context context) {
  std::vector<NDArray> arrays = as_ndarrays(list, arg, false, context);
  for (NDArray& array : arrays) array = array.copy_to(context);
  return arrays;
}

void require_count(const char* arg, size_t given, const std::vector<std::string>& names) {
  if (given == names.size()) return;
  fail(ErrorKind::kArgument, "`", arg, "` has ", given, " arrays, but the symbol has ",
       names.size(), names.empty() ? "" : ": ", quoted_list(names), ".");
}

SEXP exec_bind(SEXP handle, SEXP ctx, SEXP arg_arrays, SEXP aux_arrays, SEXP requests) {
  const Symbol& symbol = as_symbol(handle, "symbol");
  const Context context = as_context(ctx, "ctx");
  const std::vector<NDArray> arguments = copies_of(arg_arrays, "arg.arrays", context);
  const std::vector<NDArray> states = copies_of(aux_arrays, "aux.arrays", context);
  require_count("arg.arrays", arguments.size(), symbol.arguments());
  if (!states.empty()) require_count("aux.arrays", states.size(), symbol.auxiliary_states());
  return wrap(std::make_shared<Bound>(
      symbol, context, arguments, as_requests(requests, "grad.reqs", arguments.size()), states));
}

SEXP exec_simple_bind(SEXP handle, SEXP ctx, SEXP request, SEXP fixed_param, SEXP known) {
  const Symbol& symbol = as_symbol(handle, "symbol");
  const Context context = as_context(ctx, "ctx");
  const std::vector<std::string> names = symbol.arguments();
  const std::vector<std::string> fixed = as_strings(fixed_param, "fixed.param");
  std::vector<GradReq> requests = as_requests(request, "grad.req", names.size());
  const InferredShapes shapes = infer_shapes(symbol, as_named_shapes(known, "..."));
  shapes.require_complete();

  std::vector<NDArray> arguments;
  for (size_t i = 0; i < names.size(); ++i) {
    arguments.push_back(NDArray::zeros(shapes.arguments[i], context));
    if (ends_with(names[i], "data") || ends_with(names[i], "label") ||
        std::find(fixed.begin(), fixed.end(), names[i]) != fixed.end()) {
      requests[i] = GradReq::kNull;
    }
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
  Executor& executor = kExecutor.get(handle, "exec").executor;
  executor.backward(as_ndarrays(gradients, "list(...)", false, executor.context()));
}

SEXP exec_field_names() { return to_r(field_names()); }

SEXP exec_field(SEXP handle, SEXP name) {
  const auto& groups = kExecutor.get(handle, "exec").groups;
  const size_t field = as_choice(name, "name", field_names());
  if (field >= groups.size()) {
    return VECTOR_ELT(companion_of(handle), static_cast<R_xlen_t>(field - groups.size()));
  }
  const ArrayGroup& group = groups[field];
  return make_list(group.names, [&](size_t i) {
    const NDArray& array = group.arrays[i];
    return array ? to_r(array.copy_to(array.context())) : R_NilValue;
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
  NDArray source = as_ndarray(value, name, destination.context());
  if (source.shape() != destination.shape()) {
    fail(ErrorKind::kShape, "`", name, "` has dim ", source.shape(), ", but was bound with dim ",
         destination.shape(), ".");
  }
  return source;
}

/// Nothing is written unless everything fits.
void exec_update(SEXP handle, SEXP which, SEXP list, SEXP match_name, SEXP skip_null) {
  const size_t index = as_choice(which, "name", field_names());
  const std::string& arg = field_names()[index];
  const ArrayGroup& group = kExecutor.get(handle, "exec").groups.at(index);
  const bool by_name = as_flag(match_name, "match.name");
  const bool skips_null = as_flag(skip_null, "skip.null");
  const std::vector<SEXP> values = as_list(list, "arg.arrays");
  const std::vector<std::string> names = by_name ? names_of(list) : std::vector<std::string>{};
  if (!by_name) require_count("arg.arrays", values.size(), group.names);

  std::vector<std::pair<size_t, NDArray>> copies;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == R_NilValue && skips_null) continue;
    const size_t to = by_name ? position_of(group, names[i], arg) : i;
    if (values[i] == R_NilValue && !group.arrays[to]) continue;
    copies.emplace_back(to, source_for(group.arrays[to], values[i], group.names[to]));
  }
  for (const auto& [to, source] : copies) group.arrays[to].copy_from(source);
}

const Module kModule("executor", {MX_FUNCTION(exec_bind), MX_FUNCTION(exec_simple_bind),
                                  MX_FUNCTION(exec_is_random), MX_FUNCTION(exec_forward),
                                  MX_FUNCTION(exec_backward), MX_FUNCTION(exec_field_names),
                                  MX_FUNCTION(exec_field), MX_FUNCTION(exec_update)});

}  // namespace
}  // namespace mx::r
