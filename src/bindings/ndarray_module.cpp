#include <algorithm>
#include <cmath>

#include "base/host.h"
#include "bindings/array_types.h"
#include "bindings/module.h"
#include "bindings/objects.h"
#include "bindings/recording.h"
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
  const NDArray model = read_ndarray(like, "x");
  return to_r(typed_array(values, "x", model.context(),
                          [&](SEXP numbers) { return type_beside(numbers, model.dtype()); }));
}

SEXP nd_dtype(SEXP array) { return to_r(name_of(type_of(array, "x").dtype)); }

/// Whether none of the two is an array of real numbers.
SEXP nd_lack_reals(SEXP first, SEXP second) {
  const auto has_reals = [](SEXP x) {
    return (is_ndarray(x) || is_tracer(x)) && is_real(type_of(x, "x").dtype);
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

/// The elements as they lie in memory.
SEXP nd_bytes(SEXP array) {
  const NDArray& source = unwrap_ndarray(array, "x");
  const Protected bytes(allocate(RAWSXP, static_cast<R_xlen_t>(source.bytes())));
  source.read(RAW(bytes), source.dtype());
  report_deferred_checks(true);
  return bytes;
}

/// On the CPU.
SEXP nd_from_bytes(SEXP bytes, SEXP shape, SEXP dtype) {
  const TensorType type{as_shape(shape, "shape"), as_dtype(dtype, "dtype")};
  const std::string_view elements = as_bytes(bytes, "bytes");
  if (elements.size() != type.bytes()) reject(bytes, "bytes", text(type.bytes(), " bytes"));
  NDArray array = NDArray::empty(type.shape, {}, type.dtype);
  array.write(elements.data(), type.dtype);
  return to_r(std::move(array));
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
  const NDArray source = read_ndarray(array, "x");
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

SEXP nd_dim(SEXP array) { return shape_to_r(type_of(array, "x").shape); }

SEXP nd_length(SEXP array) { return shape_to_r({element_count(type_of(array, "x").shape)}); }

SEXP nd_context(SEXP array) {
  if (is_tracer(array)) return to_r(Recording::require_current().context());
  return to_r(context_of_ndarray(array, "nd"));
}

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

const Module kModule("ndarray",
                     {MX_FUNCTION(nd_array), MX_FUNCTION(nd_array_like), MX_FUNCTION(nd_zeros),
                      MX_FUNCTION(checked_dim), MX_FUNCTION(nd_values), MX_FUNCTION(nd_dim),
                      MX_FUNCTION(nd_length), MX_FUNCTION(nd_dtype), MX_FUNCTION(nd_lack_reals),
                      MX_FUNCTION(nd_typed_array), MX_FUNCTION(nd_integer_text),
                      MX_FUNCTION(nd_context), MX_FUNCTION(nd_slice), MX_FUNCTION(nd_save),
                      MX_FUNCTION(nd_load), MX_FUNCTION(number_values), MX_FUNCTION(nd_bytes),
                      MX_FUNCTION(nd_from_bytes)});

}  // namespace

}  // namespace mx::r
