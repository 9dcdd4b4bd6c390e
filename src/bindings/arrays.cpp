#include <algorithm>

#include "bindings/array_types.h"
#include "bindings/objects.h"
#include "bindings/recording.h"
#include "bindings/small_arrays.h"

namespace mx::r {
namespace {

/// What an MXNDArray holds: an array of its own, or else a loan.
struct Contents {
  NDArray own;
  std::shared_ptr<const NDArray> loan = nullptr;

  const NDArray& to_read() const { return loan ? *loan : own; }
};

std::shared_ptr<Contents> owning(NDArray array) {
  return std::make_shared<Contents>(Contents{std::move(array)});
}

/// The shape, the type and the bytes. The device is left out, so that it loads on any machine.
SEXP save_array(const void* object) {
  const NDArray& array = static_cast<const Contents*>(object)->to_read();
  const Protected bytes(allocate(RAWSXP, static_cast<R_xlen_t>(array.bytes())));
  array.read(RAW(bytes), array.dtype());
  const Protected state(Rf_allocVector(VECSXP, 3));
  SET_VECTOR_ELT(state, 0, shape_to_r(array.shape()));
  SET_VECTOR_ELT(state, 1, to_r(name_of(array.dtype())));
  SET_VECTOR_ELT(state, 2, bytes);
  return state;
}

std::shared_ptr<void> restore_array(SEXP state) {
  const std::vector<SEXP> fields = as_list(state, "saved array");
  if (fields.size() == 3 && TYPEOF(fields[2]) == RAWSXP) {
    const TensorType type{as_shape(fields[0], "saved dim"), as_dtype(fields[1], "saved type")};
    if (type.bytes() == static_cast<size_t>(XLENGTH(fields[2]))) {
      NDArray array = NDArray::empty(type.shape, {}, type.dtype);
      array.write(RAW(fields[2]), type.dtype);
      return owning(std::move(array));
    }
  }
  fail(ErrorKind::kFile, "A saved array is damaged.");
}

bool may_be_packed(const void* object) {
  return is_small(static_cast<const Contents*>(object)->to_read());
}

const Handle<Contents> kArray({"MXNDArray"}, "an MXNDArray",
                              {save_array, restore_array, may_be_packed});

}  // namespace

const void* data_of(SEXP vector) {
  const void* data = DATAPTR_OR_NULL(vector);
  if (data != nullptr) return data;
  unwind_protect([&] {
    data = DATAPTR_RO(vector);
    return R_NilValue;
  });
  return data;
}

SEXP plain(SEXP numbers, std::string_view arg) {
  return call("plain_numbers", {numbers, Protected(to_r(std::string(arg)))});
}

bool is_ndarray(SEXP value) { return kArray.is(value); }

const NDArray& peek_ndarray(SEXP value, std::string_view arg) {
  if (SEXP packed = kArray.packed_state(value)) kArray.give(value, owning(unpack_small(packed)));
  Contents& contents = kArray.get(value, arg);
  if (contents.loan) {
    contents.own = contents.loan->copy_to(contents.loan->context());
    contents.loan = nullptr;
  }
  return contents.own;
}

NDArray read_ndarray(SEXP value, std::string_view arg) {
  const bool may_be_lent = Recording::current() == nullptr && kArray.packed_state(value) == nullptr;
  return may_be_lent ? kArray.get(value, arg).to_read() : draft_of_ndarray(value, arg);
}

NDArray draft_of_ndarray(SEXP value, std::string_view arg) {
  // A trace tells arrays apart by their memory.
  SEXP packed = Recording::current() == nullptr ? kArray.packed_state(value) : nullptr;
  return packed != nullptr ? unpack_small(packed) : unwrap_ndarray(value, arg);
}

void keep_written(SEXP value, const NDArray& array) {
  if (kArray.packed_state(value) != nullptr) kArray.give(value, owning(array));
}

TensorType type_of_ndarray(SEXP value, std::string_view arg) {
  SEXP packed = kArray.packed_state(value);
  return packed != nullptr ? type_of_small(packed) : kArray.get(value, arg).to_read().type();
}

Context context_of_ndarray(SEXP value, std::string_view arg) {
  return kArray.packed_state(value) != nullptr ? Context{}
                                               : kArray.get(value, arg).to_read().context();
}

const NDArray& unwrap_ndarray(SEXP value, std::string_view arg) {
  const NDArray& array = peek_ndarray(value, arg);
  if (Recording* recording = Recording::current()) recording->note_used(array);
  return array;
}

void write_values(SEXP values, const NDArray& destination) {
  if (Rf_isObject(values)) return write_values(Protected(plain(values, "x")), destination);
  ensure(is_numeric(values) && XLENGTH(values) == destination.size(), "R values fit their array");
  if (TYPEOF(values) == REALSXP) return destination.write(data_of(values), DType::kFloat64);
  const auto* begin = static_cast<const int*>(data_of(values));
  const int* end = begin + destination.size();
  if (std::find(begin, end, NA_INTEGER) == end) return destination.write(begin, DType::kInt32);
  std::vector<double> numbers(begin, end);
  std::replace(numbers.begin(), numbers.end(), static_cast<double>(NA_INTEGER), NA_REAL);
  destination.write(numbers.data(), DType::kFloat64);
}

NDArray as_ndarray(SEXP value, std::string_view arg, Context context) {
  return typed_array(value, arg, context, [](SEXP) { return DType::kFloat32; });
}

NDArray read_as_ndarray(SEXP value, std::string_view arg, Context context) {
  return is_ndarray(value) ? read_ndarray(value, arg) : as_ndarray(value, arg, context);
}

std::vector<NDArray> as_ndarrays(SEXP list, std::string_view arg, bool allow_null,
                                 Context context) {
  const std::vector<SEXP> values = as_list(list, arg);
  std::vector<NDArray> arrays(values.size());
  const auto name = [&](size_t i) { return text(arg, "[[", i + 1, "]]"); };
  bool has_doubles = false;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!is_ndarray(values[i])) continue;
    arrays[i] = unwrap_ndarray(values[i], name(i));
    has_doubles = has_doubles || arrays[i].dtype() == DType::kFloat64;
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (arrays[i] || (values[i] == R_NilValue && allow_null)) continue;
    arrays[i] = typed_array(values[i], name(i), context, [&](SEXP numbers) {
      return has_doubles ? DType::kFloat64 : default_type(numbers);
    });
  }
  return arrays;
}

SEXP to_r(NDArray array) {
  if (!array) return R_NilValue;
  if (Recording* recording = Recording::current()) recording->note_made(array);
  return with_product_dispatch(kArray.wrap(owning(std::move(array))));
}

SEXP to_r(const std::vector<NDArray>& arrays) {
  return make_list(arrays.size(), [&](size_t i) { return to_r(arrays[i]); });
}

SEXP result_to_r(NDArray array) {
  const bool packs =
      is_small(array) && array.context() == Context{} && Recording::current() == nullptr;
  if (!packs) return to_r(std::move(array));
  return with_product_dispatch(kArray.wrap_packed(pack_small(array)));
}

SEXP loan_to_r(std::shared_ptr<const NDArray> loan) {
  // A trace must see the array being made.
  if (Recording::current() != nullptr) return to_r(loan->copy_to(loan->context()));
  return with_product_dispatch(
      kArray.wrap(std::make_shared<Contents>(Contents{{}, std::move(loan)})));
}

SEXP results_to_r(const std::vector<NDArray>& arrays) {
  return make_list(arrays.size(), [&](size_t i) { return result_to_r(arrays[i]); });
}

SEXP to_r(const std::vector<NDArray>& arrays, const std::vector<std::string>& names) {
  ensure(arrays.size() == names.size(), "each array has a name");
  return make_list(names, [&](size_t i) { return to_r(arrays[i]); });
}

SEXP values_to_r(const NDArray& array) {
  const bool is_logical = array.dtype() == DType::kBool;
  const Protected values(allocate(is_logical ? LGLSXP : REALSXP, array.size()));
  if (is_logical) {
    array.read(LOGICAL(values), DType::kInt32);
  } else {
    array.read(REAL(values), DType::kFloat64);
  }
  if (array.shape().size() > 1) {
    const Protected dim(shape_to_r(array.shape()));
    if (TYPEOF(dim) != INTSXP) {
      fail(ErrorKind::kShape, "R has no arrays of dim ", array.shape(), ".");
    }
    Rf_setAttrib(values, R_DimSymbol, dim);
  }
  return values;
}

}  // namespace mx::r
