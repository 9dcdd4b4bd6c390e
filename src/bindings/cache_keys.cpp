#include "bindings/cache_keys.h"

#include "bindings/objects.h"

namespace mx::r {
namespace {

/// Weights may be R arrays of any size, so a key has the hash of their bytes.
void add_numbers(ProgramKey& key, SEXP vector) {
  const size_t bytes = XLENGTH(vector) * (TYPEOF(vector) == REALSXP ? sizeof(double) : sizeof(int));
  const std::string_view contents(static_cast<const char*>(data_of(vector)), bytes);
  key.add(TYPEOF(vector)).add(XLENGTH(vector)).add(Rf_isObject(vector));
  key.add(static_cast<int64_t>(std::hash<std::string_view>{}(contents)));
}

}  // namespace

void add_to_key(ProgramKey& key, SEXP value) {
  enum Kind : uint8_t { kHandle, kNumbers, kText, kList, kOther };
  if (is_ndarray(value) || is_symbol(value)) {
    // One that was loaded from a file comes to life on its first use.
    if (is_ndarray(value)) {
      unwrap_ndarray(value, "model");
    } else {
      as_symbol(value, "model");
    }
    key.add(kHandle).add(cache_owner_of(value));
  } else if (is_numeric(value)) {
    add_numbers(key.add(kNumbers), value);
    add_to_key(key, Rf_getAttrib(value, R_DimSymbol));
  } else if (TYPEOF(value) == STRSXP) {
    key.add(kText).add(XLENGTH(value));
    for (R_xlen_t i = 0; i < XLENGTH(value); ++i)
      key.add(std::string_view(CHAR(STRING_ELT(value, i))));
  } else if (TYPEOF(value) == VECSXP) {
    key.add(kList).add(XLENGTH(value));
    for (R_xlen_t i = 0; i < XLENGTH(value); ++i) add_to_key(key, VECTOR_ELT(value, i));
    add_to_key(key, Rf_getAttrib(value, R_NamesSymbol));
  } else {
    key.add(kOther).add(TYPEOF(value));
  }
}

}  // namespace mx::r
