// What R/trace.R needs to record a function and differentiate it.

#include "bindings/array_types.h"
#include "bindings/module.h"
#include "bindings/objects.h"
#include "bindings/recording.h"

namespace mx::r {
namespace {

SEXP tracers_for(const Recording& recording, const Trace::Values& values) {
  return make_list(values.size(), [&](size_t i) { return recording.tracer_for(values[i]); });
}

/// R's numbers among them get the type `dtype`.
Trace::Values values_of(Recording& recording, SEXP list, DType dtype) {
  Trace::Values values;
  for (SEXP each : as_list(list, "x")) {
    values.push_back(recording.value_of(each, "x", [dtype](SEXP) { return dtype; }));
  }
  return values;
}

/// With NULL for `ctx`, the first array that the function uses says where it runs.
SEXP trace_begin(SEXP ctx, SEXP is_plain) {
  const Protected kept(Rf_cons(R_NilValue, R_NilValue));
  auto recording = std::make_shared<Recording>(as_context(ctx, "ctx"), ctx == R_NilValue, kept);
  recording->is_plain = as_flag(is_plain, "is_plain");
  const Protected handle(kRecording.wrap(recording, kept));
  Recording::set_current(recording.get());
  return handle;
}

void trace_end() { Recording::set_current(nullptr); }

void trace_rerun() { Recording::require_current().is_rerun = true; }

/// Gives the former setting.
SEXP trace_training(SEXP is_training) {
  return to_r(
      std::exchange(Recording::require_current().is_training, as_flag(is_training, "training")));
}

SEXP trace_arguments(SEXP list, SEXP dtype) {
  Recording& recording = Recording::require_current();
  Trace::Values values;
  for (SEXP each : as_list(list, "x")) {
    if (is_tracer(each)) recording.unwrap(each);
    values.push_back(recording.add_argument(
        is_numeric(each) ? TensorType{shape_of(each), as_dtype(dtype, "dtype")}
                         : type_of(each, "x")));
  }
  return tracers_for(recording, values);
}

SEXP trace_variables(SEXP list, SEXP dtype) {
  Recording& recording = Recording::require_current();
  Trace::Values values = values_of(recording, list, as_dtype(dtype, "dtype"));
  for (int& value : values) value = recording.trace().add_variable(value);
  return tracers_for(recording, values);
}

/// `operands` are the objective and then the variables.
SEXP trace_derivatives(SEXP operands, SEXP is_hessian) {
  Recording& recording = Recording::require_current();
  const Trace::Values values = values_of(recording, operands, DType::kFloat32);
  const Trace::Values variables(values.begin() + 1, values.end());
  if (as_flag(is_hessian, "is_hessian")) {
    return recording.tracer_for(recording.trace().add_hessian(values.at(0), variables));
  }
  return tracers_for(recording, recording.trace().add_gradients(values.at(0), variables));
}

SEXP trace_symbol(SEXP symbol, SEXP variables, SEXP dtype) {
  Recording& recording = Recording::require_current();
  const Trace::Values inputs = values_of(recording, variables, as_dtype(dtype, "dtype"));
  return tracers_for(recording, recording.trace().add_symbol(as_symbol(symbol, "symbol"), inputs));
}

SEXP trace_finish(SEXP outputs) {
  Recording& recording = Recording::require_current();
  recording.finish(values_of(recording, outputs, DType::kFloat32));
  return Record()
      .add("is_random", to_r(recording.trace().is_random()))
      .add("is_repeatable", to_r(recording.is_repeatable()))
      .finish();
}

SEXP trace_compilations(SEXP handle) {
  return to_r(kRecording.get(handle, "f").trace().compilations());
}

const Module kModule("trace", {MX_FUNCTION(trace_begin), MX_FUNCTION(trace_end),
                               MX_FUNCTION(trace_rerun), MX_FUNCTION(trace_training),
                               MX_FUNCTION(trace_arguments), MX_FUNCTION(trace_variables),
                               MX_FUNCTION(trace_derivatives), MX_FUNCTION(trace_symbol),
                               MX_FUNCTION(trace_finish), MX_FUNCTION(trace_compilations)});

}  // namespace
}  // namespace mx::r
