#include "bindings/values.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace mx::r {
namespace {

std::string utf8(SEXP characters) {
  return Rf_getCharCE(characters) == CE_BYTES ? R_CHAR(characters)
                                              : Rf_translateCharUTF8(characters);
}

/// R's strings end at a NUL, which only a damaged file can put into a name.
SEXP characters(const std::string& value) { return Rf_mkCharCE(value.c_str(), CE_UTF8); }

bool is_string(SEXP value) {
  return TYPEOF(value) == STRSXP && XLENGTH(value) == 1 && STRING_ELT(value, 0) != NA_STRING;
}

bool is_number(SEXP value) {
  return is_numeric(value) && XLENGTH(value) == 1 && !std::isnan(number_at(value, 0));
}

/// bit64 keeps the bits of each integer in a double.
double integer64_value(double bits) {
  int64_t value = 0;
  std::memcpy(&value, &bits, sizeof(value));
  return value == std::numeric_limits<int64_t>::min() ? NA_REAL : static_cast<double>(value);
}

bool is_whole(double number, int64_t min, int64_t max) {
  return number == std::floor(number) && number >= static_cast<double>(min) &&
         number <= static_cast<double>(max) && std::fabs(number) < 0x1p63;
}

}  // namespace

void reject(SEXP value, std::string_view arg, std::string_view expected) {
  const Protected description(call("describe_value", {value}));
  fail(ErrorKind::kArgument, "`", arg, "` must be ", expected, ", not ",
       utf8(STRING_ELT(description, 0)), ".");
}

bool is_numeric(SEXP value) {
  const auto type = TYPEOF(value);
  return type == REALSXP || type == LGLSXP || (type == INTSXP && !Rf_isFactor(value));
}

double number_at(SEXP vector, R_xlen_t index) {
  if (TYPEOF(vector) == REALSXP) {
    const double number = REAL_ELT(vector, index);
    return Rf_inherits(vector, "integer64") ? integer64_value(number) : number;
  }
  const int value =
      TYPEOF(vector) == INTSXP ? INTEGER_ELT(vector, index) : LOGICAL_ELT(vector, index);
  return value == NA_INTEGER ? NA_REAL : value;
}

bool as_flag(SEXP value, std::string_view arg) {
  if (!is_number(value)) reject(value, arg, "TRUE or FALSE");
  return number_at(value, 0) != 0;
}

double as_number(SEXP value, std::string_view arg) {
  if (!is_number(value)) reject(value, arg, "a number");
  return number_at(value, 0);
}

int64_t as_count(SEXP value, std::string_view arg, int64_t min, int64_t max) {
  if (!is_number(value) || !is_whole(number_at(value, 0), min, max)) {
    const bool is_open = max >= std::numeric_limits<int32_t>::max() &&
                         !(is_number(value) && number_at(value, 0) > static_cast<double>(max));
    reject(value, arg,
           is_open ? text("a whole number of at least ", min)
                   : text("a whole number from ", min, " to ", max));
  }
  return static_cast<int64_t>(number_at(value, 0));
}

std::string as_string(SEXP value, std::string_view arg) {
  if (!is_string(value)) reject(value, arg, "a string");
  return utf8(STRING_ELT(value, 0));
}

std::string_view as_bytes(SEXP value, std::string_view arg) {
  if (TYPEOF(value) != RAWSXP) reject(value, arg, "a raw vector");
  return {reinterpret_cast<const char*>(RAW(value)), static_cast<size_t>(XLENGTH(value))};
}

std::vector<std::string> as_strings(SEXP value, std::string_view arg) {
  const bool is_list = TYPEOF(value) == VECSXP;
  if (!is_list && TYPEOF(value) != STRSXP && value != R_NilValue) reject(value, arg, "strings");
  std::vector<std::string> strings;
  for (R_xlen_t i = 0; i < Rf_xlength(value); ++i) {
    if (is_list ? !is_string(VECTOR_ELT(value, i)) : STRING_ELT(value, i) == NA_STRING) {
      reject(value, arg, "strings");
    }
    strings.push_back(utf8(is_list ? STRING_ELT(VECTOR_ELT(value, i), 0) : STRING_ELT(value, i)));
  }
  return strings;
}

size_t as_choice(SEXP value, std::string_view arg, const std::vector<std::string>& choices) {
  const auto found = is_string(value)
                         ? std::find(choices.begin(), choices.end(), as_string(value, arg))
                         : choices.end();
  if (found == choices.end()) reject(value, arg, text("one of ", quoted_list(choices)));
  return static_cast<size_t>(found - choices.begin());
}

std::string as_path(SEXP value, std::string_view arg) {
  if (!is_string(value) || LENGTH(STRING_ELT(value, 0)) == 0) reject(value, arg, "a file's path");
  const char* path = nullptr;
  unwind_protect([&] {
#ifdef _WIN32
    path = R_ExpandFileName(Rf_translateCharUTF8(STRING_ELT(value, 0)));
#else
    path = R_ExpandFileName(Rf_translateChar(STRING_ELT(value, 0)));
#endif
    return R_NilValue;
  });
  return path;
}

Shape as_shape(SEXP value, std::string_view arg) {
  const R_xlen_t rank = is_numeric(value) && TYPEOF(value) != LGLSXP ? XLENGTH(value) : 0;
  if (rank < 1 || rank > kMaxRank) reject(value, arg, "a vector of dimensions");
  Shape shape;
  for (R_xlen_t i = rank - 1; i >= 0; --i) {
    const double extent = number_at(value, i);
    if (!is_whole(extent, 1, std::numeric_limits<int64_t>::max())) {
      reject(value, arg, "whole numbers of at least 1");
    }
    shape.push_back(static_cast<int64_t>(extent));
  }
  return shape;
}

Shape shape_of(SEXP array) {
  SEXP dim = Rf_getAttrib(array, R_DimSymbol);
  if (dim == R_NilValue) return {Rf_xlength(array)};
  Shape shape;
  for (R_xlen_t i = XLENGTH(dim) - 1; i >= 0; --i) shape.push_back(INTEGER_ELT(dim, i));
  return shape;
}

SEXP shape_to_r(const Shape& shape) {
  const bool fits = std::all_of(shape.begin(), shape.end(), [](int64_t extent) {
    return extent <= std::numeric_limits<int>::max();
  });
  if (!fits) return to_r(std::vector<double>(shape.rbegin(), shape.rend()));
  SEXP dim = Rf_allocVector(INTSXP, static_cast<R_xlen_t>(shape.size()));
  std::transform(shape.rbegin(), shape.rend(), INTEGER(dim),
                 [](int64_t extent) { return static_cast<int>(extent); });
  return dim;
}

Context& default_context() {
  static Context context;
  return context;
}

Context as_context(SEXP value, std::string_view arg) {
  if (value == R_NilValue) return default_context();
  SEXP type = element(value, "device_typeid");
  SEXP id = element(value, "device_id");
  if (!is_number(type) || !is_whole(number_at(type, 0), 1, 2) || !is_number(id) ||
      !is_whole(number_at(id, 0), 0, std::numeric_limits<int32_t>::max())) {
    reject(value, arg, "a context such as mx.cpu()");
  }
  return {number_at(type, 0) == 1 ? DeviceType::kCpu : DeviceType::kGpu,
          static_cast<int32_t>(number_at(id, 0))};
}

std::vector<SEXP> as_list(SEXP value, std::string_view arg) {
  if (TYPEOF(value) != VECSXP && value != R_NilValue) reject(value, arg, "a list");
  std::vector<SEXP> elements(static_cast<size_t>(Rf_xlength(value)));
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] = VECTOR_ELT(value, static_cast<R_xlen_t>(i));
  }
  return elements;
}

std::vector<std::string> names_of(SEXP vector) {
  std::vector<std::string> result(static_cast<size_t>(Rf_xlength(vector)));
  const Protected names(Rf_getAttrib(vector, R_NamesSymbol));
  for (R_xlen_t i = 0; i < Rf_xlength(names); ++i) {
    result[static_cast<size_t>(i)] = utf8(STRING_ELT(names, i));
  }
  return result;
}

SEXP element(SEXP list, std::string_view name) {
  if (TYPEOF(list) != VECSXP) return R_NilValue;
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  for (R_xlen_t i = 0; i < Rf_xlength(names); ++i) {
    if (name == R_CHAR(STRING_ELT(names, i))) return VECTOR_ELT(list, i);
  }
  return R_NilValue;
}

SEXP to_r(bool value) { return Rf_ScalarLogical(value ? 1 : 0); }
SEXP to_r(int value) { return Rf_ScalarInteger(value); }
SEXP to_r(double value) { return Rf_ScalarReal(value); }
SEXP to_r(const char* value) { return Rf_ScalarString(Rf_mkCharCE(value, CE_UTF8)); }
SEXP to_r(const std::string& value) { return to_r(value.c_str()); }

SEXP to_r(const std::vector<std::string>& values) {
  const Protected result(Rf_allocVector(STRSXP, static_cast<R_xlen_t>(values.size())));
  for (size_t i = 0; i < values.size(); ++i) {
    SET_STRING_ELT(result, static_cast<R_xlen_t>(i), characters(values[i]));
  }
  return result;
}

SEXP to_r(const std::vector<double>& values) {
  SEXP result = allocate(REALSXP, static_cast<R_xlen_t>(values.size()));
  std::copy(values.begin(), values.end(), REAL(result));
  return result;
}

SEXP to_r(Context context) {
  Record record;
  record.add("device", to_r(context.type == DeviceType::kCpu ? "cpu" : "gpu"))
      .add("device_id", to_r(context.id))
      .add("device_typeid", to_r(static_cast<int>(context.type)));
  const Protected result(record.finish());
  Rf_setAttrib(result, R_ClassSymbol, Protected(to_r("MXContext")));
  return result;
}

SEXP to_r(const Attributes& attributes) {
  std::vector<std::string> names;
  for (const auto& attribute : attributes) names.push_back(attribute.first);
  return make_list(names, [&](size_t i) { return to_r(attributes.at(names[i])); });
}

SEXP make_list(size_t count, FunctionRef<SEXP(size_t)> make) {
  const Protected list(Rf_allocVector(VECSXP, static_cast<R_xlen_t>(count)));
  for (size_t i = 0; i < count; ++i) SET_VECTOR_ELT(list, static_cast<R_xlen_t>(i), make(i));
  return list;
}

SEXP make_list(const std::vector<std::string>& names, FunctionRef<SEXP(size_t)> make) {
  const Protected list(make_list(names.size(), make));
  Rf_setAttrib(list, R_NamesSymbol, Protected(to_r(names)));
  return list;
}

Record& Record::add(const char* name, SEXP value) {
  SETCDR(tail_, Rf_cons(value, R_NilValue));
  tail_ = CDR(tail_);
  SET_TAG(tail_, Rf_install(name));
  return *this;
}

SEXP Record::finish() const { return Rf_PairToVectorList(CDR(head_)); }

}  // namespace mx::r
