#include "bindings/spent_results.h"

#include "bindings/objects.h"

namespace mx::r {
namespace {

/// Enough for a few models that take turns.
constexpr R_xlen_t kWatched = 8;

/// The latest results. Nothing reaches the key of the weak reference, so each collection drops
/// them.
SEXP watched_results() {
  static SEXP holder = [] {
    SEXP list = Rf_allocVector(VECSXP, 1);
    R_PreserveObject(list);
    return list;
  }();
  SEXP reference = VECTOR_ELT(holder, 0);
  if (reference == R_NilValue || R_WeakRefValue(reference) == R_NilValue) {
    const Protected key(R_MakeExternalPtr(nullptr, R_NilValue, R_NilValue));
    const Protected results(Rf_allocVector(VECSXP, kWatched));
    reference = SET_VECTOR_ELT(holder, 0, R_MakeWeakRef(key, results, R_NilValue, FALSE));
  }
  return R_WeakRefValue(reference);
}

/// Whether it freed any. `list` has a reference from its parent, which nothing else reaches.
bool free_arrays_in(SEXP list) {
  if (MAYBE_SHARED(list)) return false;
  bool has_freed = false;
  for (R_xlen_t i = 0; i < XLENGTH(list); ++i) {
    SEXP part = VECTOR_ELT(list, i);
    if (TYPEOF(part) == VECSXP) {
      has_freed = free_arrays_in(part) || has_freed;
    } else if (was_argument(part)) {
      const Protected array(part);
      SET_VECTOR_ELT(list, i, R_NilValue);
      has_freed = free_if_unreferenced(array) || has_freed;
      SET_VECTOR_ELT(list, i, array);
    }
  }
  return has_freed;
}

}  // namespace

void watch_result(SEXP list) {
  static R_xlen_t count = 0;
  SET_VECTOR_ELT(watched_results(), count++ % kWatched, list);
}

void free_spent_results() {
  const Protected results(watched_results());
  for (R_xlen_t i = 0; i < kWatched; ++i) {
    SEXP result = VECTOR_ELT(results, i);
    if (result != R_NilValue && free_arrays_in(result)) SET_VECTOR_ELT(results, i, R_NilValue);
  }
}

}  // namespace mx::r
