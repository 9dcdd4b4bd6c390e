#include <algorithm>
#include <cmath>

#include "base/host.h"
#include "bindings/array_types.h"
#include "bindings/module.h"
#include "bindings/objects.h"
#include "bindings/operator_call.h"
#include "executor/invoke.h"
#include "io/params_file.h"
#include "runtime/deferred_check.h"
#include "runtime/device.h"

namespace mx::r {
namespace {

NDArray as_array(SEXP value, std::string_view arg, Context context) {
  return typed_array(value, arg, context, [](SEXP numbers) { return default_type(numbers); });
}

SEXP nd_array(SEXP source, SEXP arg, SEXP ctx) {
  const Context context = as_context(ctx, "ctx");
  NDArray array = as_array(source, as_string(arg, "arg"), context);
  return to_r(is_ndarray(source) ? array.copy_to(context) : std::move(array));
}

SEXP nd_typed_array(SEXP source, SEXP arg, SEXP ctx, SEXP dtype) {
  return to_r(typed_array(source, as_string(arg, "arg"), as_context(ctx, "ctx"), [&](SEXP numbers) {
    return dtype == R_NilValue ? default_type(numbers) : as_dtype(dtype, "dtype");
  }));
}

/// R's numbers on the device of `like`, and of its type if that can hold them.
SEXP nd_array_like(SEXP values, SEXP like) {
  const NDArray& model = unwrap_ndarray(like, "x");
  return to_r(typed_array(values, "x", model.context(),
                          [&](SEXP numbers) { return type_beside(numbers, model.dtype()); }));
}

SEXP nd_dtype(SEXP array) { return to_r(name_of(unwrap_ndarray(array, "x").dtype())); }

/// Whether none of the two is an array of real numbers.
SEXP nd_lack_reals(SEXP first, SEXP second) {
  const auto has_reals = [](SEXP x) {
    return is_ndarray(x) && is_real(unwrap_ndarray(x, "x").dtype());
  };
  return to_r(!has_reals(first) && !has_reals(second));
}

SEXP nd_zeros(SEXP shape, SEXP ctx, SEXP dtype) {
  return to_r(
      NDArray::zeros(as_shape(shape, "shape"), as_context(ctx, "ctx"), as_dtype(dtype, "dtype")));
}

/// The elements in decimal, since R has no numbers that hold every int64.
SEXP nd_integer_text(SEXP array) {
  const NDArray& source = unwrap_ndarray(array, "x");
  std::vector<int64_t> values(source.size());
  source.read(values.data(), DType::kInt64);
  report_deferred_checks(true);
  std::vector<std::string> texts;
  texts.reserve(values.size());
  for (const int64_t value : values) texts.push_back(text(value));
  return to_r(texts);
}

/// As doubles, without attributes. Of the classes, it knows only integer64.
SEXP number_values(SEXP numbers) {
  if (!is_numeric(numbers)) reject(numbers, "x", "numeric");
  const Protected values(allocate(REALSXP, XLENGTH(numbers)));
  for (R_xlen_t i = 0; i < XLENGTH(numbers); ++i) REAL(values)[i] = number_at(numbers, i);
  return values;
}

SEXP checked_dim(SEXP shape) { return shape_to_r(as_shape(shape, "shape")); }

SEXP nd_values(SEXP array) {
  const NDArray& source = unwrap_ndarray(array, "x");
  const Protected values(values_to_r(source));
  report_deferred_checks(true);
  const auto is_large = [](double value) { return std::fabs(value) >= 0x1p53; };
  if (source.dtype() == DType::kInt64 &&
      std::any_of(REAL(values), REAL(values) + source.size(), is_large)) {
    host::warn(
        "Some elements are beyond 2^53, and were rounded to R's numbers. "
        "bit64::as.integer64() keeps them.");
  }
  return values;
}

SEXP nd_dim(SEXP array) { return shape_to_r(unwrap_ndarray(array, "x").shape()); }

SEXP nd_length(SEXP array) { return shape_to_r({unwrap_ndarray(array, "x").size()}); }

SEXP nd_context(SEXP array) { return to_r(unwrap_ndarray(array, "nd").context()); }

SEXP nd_slice(SEXP source, SEXP begin, SEXP end) {
  const NDArray array = as_array(source, "x", default_context());
  const int64_t samples = array.shape().at(0);
  const int64_t first = as_count(begin, "begin", 0, samples - 1);
  return to_r(array.rows(first, as_count(end, "end", first + 1, samples)));
}

void nd_save(SEXP arrays, SEXP path) {
  NamedArrays contents;
  if (TYPEOF(arrays) == VECSXP) {
    contents.arrays = as_ndarrays(arrays, "ndarray", false, {});
    if (Rf_getAttrib(arrays, R_NamesSymbol) != R_NilValue) contents.names = names_of(arrays);
  } else {
    contents.arrays = {as_array(arrays, "ndarray", {})};
  }
  save_arrays(as_path(path, "filename"), contents);
}

SEXP nd_load(SEXP path) {
  const NamedArrays contents = load_arrays(as_path(path, "filename"));
  return contents.names.empty() ? to_r(contents.arrays) : to_r(contents.arrays, contents.names);
}

/// R arrays join the first MXNDArray on its device.
Context context_of(const OperatorCall& call) {
  for (const auto& input : call.inputs) {
    if (is_ndarray(input.value)) {
      return unwrap_ndarray(input.value, input.name.empty() ? "x" : input.name).context();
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
std::vector<NDArray> as_inputs(const Operator& op,
                               const std::vector<std::pair<SEXP, std::string_view>>& values,
                               Context context) {
  std::vector<NDArray> arrays(values.size());
  std::optional<DType> common;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!is_ndarray(values[i].first)) continue;
    arrays[i] = unwrap_ndarray(values[i].first, values[i].second);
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
std::vector<NDArray> inputs_of(const OperatorCall& call, Context context) {
  const std::vector<Input>& declared = call.op.inputs;
  if (!call.op.is_variadic() && call.inputs.size() > declared.size()) {
    fail(ErrorKind::kArgument, call.called_as, " was given more inputs than the ", declared.size(),
         " that it takes.");
  }
  std::vector<std::pair<SEXP, std::string_view>> values;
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
  return as_inputs(call.op, values, context);
}

std::vector<NDArray> outputs_of(SEXP out) {
  if (out == R_NilValue) return {};
  if (TYPEOF(out) != VECSXP) return {unwrap_ndarray(out, "out")};
  std::vector<NDArray> arrays;
  for (SEXP each : as_list(out, "out")) arrays.push_back(unwrap_ndarray(each, "out"));
  return arrays;
}

SEXP result_of(OperatorCall&& call) {
  const Context context = context_of(call);
  std::vector<NDArray> results =
      invoke(call.op, std::move(call.attributes), inputs_of(call, context), context,
             outputs_of(call.extra_value));
  return results.size() == 1 ? to_r(std::move(results[0])) : to_r(results);
}

SEXP nd_invoke(SEXP operator_name, SEXP arguments) {
  return result_of({operator_name, arguments, "out"});
}

const Module kModule("ndarray",
                     {MX_FUNCTION(nd_array), MX_FUNCTION(nd_array_like), MX_FUNCTION(nd_zeros),
                      MX_FUNCTION(checked_dim), MX_FUNCTION(nd_values), MX_FUNCTION(nd_dim),
                      MX_FUNCTION(nd_length), MX_FUNCTION(nd_dtype), MX_FUNCTION(nd_lack_reals),
                      MX_FUNCTION(nd_typed_array), MX_FUNCTION(nd_integer_text),
                      MX_FUNCTION(nd_context), MX_FUNCTION(nd_slice), MX_FUNCTION(nd_save),
                      MX_FUNCTION(nd_load), MX_FUNCTION(nd_invoke), MX_FUNCTION(number_values)});

}  // namespace

SEXP call_array_operator(SEXP operator_name, SEXP values) {
  return guard_function(
      [&] { return result_of(OperatorCall::in_order(operator_name, values, "out")); });
}

}  // namespace mx::r
