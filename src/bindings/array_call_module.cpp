// An operator's call on arrays, which is computed at once or recorded in a trace.

#include <algorithm>

#include "bindings/array_types.h"
#include "bindings/module.h"
#include "bindings/objects.h"
#include "bindings/operator_call.h"
#include "bindings/recording.h"
#include "bindings/routines.h"
#include "executor/invoke.h"
#include "ops/registry.h"
#include "runtime/device.h"

namespace mx::r {
namespace {

/// Each input, and the name that the user knows it by.
using Operands = std::vector<std::pair<SEXP, std::string_view>>;

/// R arrays join the first MXNDArray on its device.
Context context_of(const OperatorCall& call) {
  for (const auto& input : call.inputs) {
    if (is_ndarray(input.value)) {
      return context_of_ndarray(input.value, input.name.empty() ? "x" : input.name);
    }
  }
  if (call.context == R_NilValue && is_ndarray(call.extra_value)) {
    return unwrap_ndarray(call.extra_value, "out").context();
  }
  // A missing device is not the fault of the operator, which the user may never have heard of.
  const Context context = as_context(call.context, "ctx");
  device_for(context);
  return context;
}

/// R's numbers take the type of the arrays beside them, and as positions one that keeps them exact.
std::vector<NDArray> as_inputs(const Operator& op, const Operands& values, Context context) {
  std::vector<NDArray> arrays(values.size());
  std::optional<DType> common;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!is_ndarray(values[i].first)) continue;
    arrays[i] = draft_of_ndarray(values[i].first, values[i].second);
    if (!op.is_index(i)) common = common_type(common.value_or(DType::kBool), arrays[i].dtype());
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (arrays[i]) continue;
    arrays[i] = typed_array(values[i].first, values[i].second, context, [&](SEXP numbers) {
      if (op.is_index(i)) return exact_type(numbers);
      return common ? type_beside(numbers, *common) : default_type(numbers);
    });
  }
  return arrays;
}

/// Named inputs take their places, and the others fill the gaps. The last few may be left out.
Operands operands_of(const OperatorCall& call) {
  const std::vector<Input>& declared = call.op.inputs;
  if (!call.op.is_variadic() && call.inputs.size() > declared.size()) {
    fail(ErrorKind::kArgument, call.called_as, " was given more inputs than the ", declared.size(),
         " that it takes.");
  }
  Operands values;
  auto unnamed = call.inputs.begin();
  const auto is_unnamed = [](const auto& input) { return input.name.empty(); };
  for (size_t i = 0; i < std::max<size_t>(call.inputs.size(), declared.empty() ? 0 : 1); ++i) {
    const std::string& name = declared[call.op.is_variadic() ? 0 : i].name;
    auto found = call.op.is_variadic()
                     ? call.inputs.end()
                     : std::find_if(call.inputs.begin(), call.inputs.end(),
                                    [&](const auto& input) { return input.name == name; });
    if (found == call.inputs.end()) {
      found = std::find_if(unnamed, call.inputs.end(), is_unnamed);
      if (found == call.inputs.end()) {
        fail(ErrorKind::kArgument, call.called_as, " needs the input `", name, "`.");
      }
      unnamed = found + 1;
    }
    values.emplace_back(found->value, name);
  }
  return values;
}

std::vector<SEXP> targets_of(SEXP out) {
  return out == R_NilValue || TYPEOF(out) == VECSXP ? as_list(out, "out") : std::vector<SEXP>{out};
}

std::vector<NDArray> outputs_of(SEXP out) {
  std::vector<NDArray> arrays;
  for (SEXP each : targets_of(out)) arrays.push_back(unwrap_ndarray(each, "out"));
  return arrays;
}

/// As as_inputs(). Where only positions have a type, as in `ifelse(x > 0, 0.1, 0.2)`, it is theirs.
Trace::Values as_values(Recording& recording, const Operator& op, const Operands& operands) {
  std::optional<DType> common;
  DType widest = DType::kFloat32;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (is_numeric(operands[i].first)) continue;
    const DType dtype = type_of(operands[i].first, operands[i].second).dtype;
    if (!op.is_index(i)) common = common_type(common.value_or(DType::kBool), dtype);
    widest = common_type(widest, real_type(dtype));
  }
  Trace::Values values;
  for (size_t i = 0; i < operands.size(); ++i) {
    values.push_back(recording.value_of(operands[i].first, operands[i].second, [&](SEXP numbers) {
      if (op.is_index(i)) return widest == DType::kFloat64 ? widest : exact_type(numbers);
      return type_beside(numbers, common.value_or(widest));
    }));
  }
  return values;
}

/// Random work is recorded too, so that each run draws anew.
bool is_recorded(const Recording* recording, const OperatorCall& call) {
  const auto is_among = [&](SEXP x, bool (Recording::*arrays)(const NDArray&) const) {
    return is_tracer(x) ||
           (recording != nullptr && is_ndarray(x) && (recording->*arrays)(peek_ndarray(x, "x")));
  };
  const std::vector<SEXP> targets = targets_of(call.extra_value);
  const bool is_sampler = call.op.inputs.empty();
  return (recording != nullptr && call.op.is_random && !(is_sampler && recording->is_rerun)) ||
         std::any_of(call.inputs.begin(), call.inputs.end(),
                     [&](const auto& x) { return is_among(x.value, &Recording::has_written); }) ||
         std::any_of(targets.begin(), targets.end(),
                     [&](SEXP x) { return is_among(x, &Recording::has_captured); });
}

SEXP recorded_result_of(OperatorCall&& call) {
  Recording& recording = Recording::require_current();
  Trace& trace = recording.trace();
  const Trace::Values inputs = as_values(recording, call.op, operands_of(call));
  const Trace::Values results =
      trace.add_operator(call.op, std::move(call.attributes), inputs, recording.is_training);
  const std::vector<SEXP> targets = targets_of(call.extra_value);
  if (!targets.empty() && targets.size() != results.size()) {
    fail(ErrorKind::kArgument, "`out` must have ", results.size(), " arrays, not ", targets.size(),
         ".");
  }
  for (size_t i = 0; i < targets.size(); ++i) {
    const DType dtype = type_of(targets[i], "out").dtype;
    trace.write(recording.value_of(targets[i], "out", [dtype](SEXP) { return dtype; }), results[i]);
  }
  const auto result = [&](size_t i) {
    return targets.empty() ? recording.tracer_for(results[i]) : targets[i];
  };
  return results.size() == 1 ? result(0) : make_list(results.size(), result);
}

SEXP result_of(OperatorCall&& call) {
  if (is_recorded(Recording::current(), call)) return recorded_result_of(std::move(call));
  const Context context = context_of(call);
  const Operands operands = operands_of(call);
  // First, so that an input that is also an output is the very array.
  const std::vector<NDArray> outputs = outputs_of(call.extra_value);
  const std::vector<NDArray> inputs = as_inputs(call.op, operands, context);
  std::vector<uint64_t> writes(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) writes[i] = inputs[i].write_count();
  const std::vector<NDArray> results =
      invoke(call.op, std::move(call.attributes), inputs, context, outputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].write_count() != writes[i]) keep_written(operands[i].first, inputs[i]);
  }
  if (!outputs.empty()) return results.size() == 1 ? to_r(results[0]) : to_r(results);
  return results.size() == 1 ? result_to_r(results[0]) : results_to_r(results);
}

SEXP nd_invoke(SEXP operator_name, SEXP arguments) {
  return result_of({operator_name, arguments, "out"});
}

const Module kModule("array_call", {MX_FUNCTION(nd_invoke)});

}  // namespace

SEXP nd_call(SEXP operator_name, SEXP values) {
  return guard_function(
      [&] { return result_of(OperatorCall::in_order(operator_name, values, "out")); });
}

SEXP nd_arithmetic(SEXP operators, SEXP lhs, SEXP rhs) {
  const auto is_number = [](SEXP x) {
    return TYPEOF(x) == REALSXP && !Rf_isObject(x) && XLENGTH(x) == 1;
  };
  const int form = is_number(rhs) ? 1 : is_number(lhs) ? 2 : 0;
  SEXP array = form == 2 ? rhs : lhs;
  if (TYPEOF(operators) != STRSXP || !is_ndarray(array) || (form == 0 && !is_ndarray(rhs)) ||
      Recording::current() != nullptr) {
    return R_NilValue;
  }
  return guard_function([&] {
    std::vector<NDArray> operands;
    operands.reserve(2);
    operands.push_back(read_ndarray(array, "e1"));
    if (!is_real(operands[0].dtype())) return R_NilValue;
    Attributes attributes;
    if (form == 0) {
      operands.push_back(read_ndarray(rhs, "e2"));
    } else {
      attributes["scalar"] = text(REAL_ELT(form == 1 ? rhs : lhs, 0));
    }
    const Operator& op = Registry::get().find(R_CHAR(STRING_ELT(operators, form)));
    return result_to_r(std::move(invoke(op, std::move(attributes), operands)[0]));
  });
}

}  // namespace mx::r
