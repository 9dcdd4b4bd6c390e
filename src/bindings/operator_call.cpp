#include "bindings/operator_call.h"

#include <algorithm>

#include "bindings/objects.h"
#include "bindings/recording.h"
#include "ops/registry.h"

namespace mx::r {
namespace {

bool is_among(const std::string& name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool is_object(SEXP value) { return is_ndarray(value) || is_tracer(value) || is_symbol(value); }

}  // namespace

OperatorCall::OperatorCall(SEXP operator_name, SEXP arguments, const char* extra)
    : OperatorCall(operator_name, arguments, extra, false) {}

OperatorCall OperatorCall::in_order(SEXP operator_name, SEXP values, const char* extra) {
  return {operator_name, values, extra, true};
}

OperatorCall::OperatorCall(SEXP operator_name, SEXP arguments, const char* extra, bool is_in_order)
    : called_as(as_string(operator_name, "operator")),
      op(Registry::get().find(called_as)),
      extra_(extra) {
  if (is_in_order) {
    add_in_order(arguments);
  } else if (TYPEOF(arguments) == ENVSXP) {
    add_formals(arguments);
  } else {
    add_list(arguments);
  }
}

/// The frame keeps each value alive, in the promise that it came from.
void OperatorCall::add_formals(SEXP frame) {
  std::vector<Operand> formals;
  formals.reserve(op.inputs.size() + op.params.infos().size() + 1);
  for (const Input& input : op.inputs) formals.push_back({input.name, R_NilValue});
  for (const ParamInfo& info : op.params.infos()) formals.push_back({info.name, R_NilValue});
  formals.push_back({extra_, R_NilValue});

  const Protected dots(unwind_protect([&] {
    for (Operand& formal : formals) formal.value = Rf_eval(Rf_install(formal.name.c_str()), frame);
    SEXP list = Rf_eval(Rf_protect(Rf_lang2(Rf_install("list"), R_DotsSymbol)), frame);
    Rf_unprotect(1);
    return list;
  }));
  for (const Operand& formal : formals) add(formal.name, formal.value);
  add_list(dots);
}

void OperatorCall::add_in_order(SEXP values) {
  const auto formals = static_cast<R_xlen_t>(op.inputs.size() + op.params.infos().size() + 1);
  ensure(TYPEOF(values) == VECSXP && XLENGTH(values) >= formals, "a wrapper passes every formal");
  R_xlen_t next = 0;
  for (const Input& input : op.inputs) add(input.name, VECTOR_ELT(values, next++));
  for (const ParamInfo& info : op.params.infos()) add(info.name, VECTOR_ELT(values, next++));
  extra_value = VECTOR_ELT(values, next);
  if (XLENGTH(values) > formals) add_list(values, formals);
}

void OperatorCall::add_list(SEXP list, size_t first) {
  const std::vector<SEXP> values = as_list(list, "alist");
  if (values.empty()) return;
  const std::vector<std::string> names = names_of(list);
  for (size_t i = first; i < values.size(); ++i) add(names[i], values[i]);
}

void OperatorCall::add(const std::string& name, SEXP value) {
  if (value == R_NilValue) return;
  const std::string key = with_underscores(name);
  const auto has_key = [&](const Input& input) { return input.name == key; };
  const ParamInfo* info = op.params.find(key);

  if (key == extra_) {
    extra_value = value;
  } else if (key.empty() || std::any_of(op.inputs.begin(), op.inputs.end(), has_key) ||
             (op.is_variadic() && is_object(value))) {
    add_input(key, value);
  } else if (key == "ctx" && op.inputs.empty() && TYPEOF(value) != STRSXP) {
    context = value;
  } else if (info != nullptr) {
    if (!info->is_ignored) add_attribute(key, as_parameter(value, *info));
  } else if (is_user_attribute(name)) {
    add_attribute(name, as_user_attribute(value, name));
  } else if (is_among(key,
                      {"ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage"})) {
    add_attribute("__" + key + "__", as_user_attribute(value, name));
  } else if (!is_among(key, {"workspace", "cudnn_tune", "cudnn_off"})) {
    reject_name(name);
  }
}

void OperatorCall::add_input(const std::string& name, SEXP value) {
  if (!op.is_variadic()) {
    inputs.push_back({name, value});
  } else if (TYPEOF(value) == VECSXP) {
    for (SEXP each : as_list(value, name)) inputs.push_back({"", each});
  } else {
    inputs.push_back({"", value});
  }
}

void OperatorCall::add_attribute(const std::string& key, std::string value) {
  if (!attributes.emplace(key, std::move(value)).second) {
    fail(ErrorKind::kArgument, "`", key, "` is given twice, by name or by position.");
  }
}

void OperatorCall::reject_name(const std::string& name) const {
  std::vector<std::string> known{extra_};
  for (const Input& input : op.inputs) known.push_back(input.name);
  for (const ParamInfo& info : op.params.infos()) known.push_back(info.name);
  const std::string nearest = suggest(with_underscores(name), known);
  fail(ErrorKind::kArgument, called_as, " has no argument `", name, "`.",
       nearest.empty() ? text(" It takes ", quoted_list(known), ".") : nearest);
}

std::string as_user_attribute(SEXP value, const std::string& name) {
  return is_numeric(value) ? text(as_number(value, name)) : as_string(value, name);
}

}  // namespace mx::r
