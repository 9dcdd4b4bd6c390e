// R's weak references, which base R gives no access to.

#include "bindings/module.h"

namespace mx::r {
namespace {

/// `value` lives as long as `key` does, even if it refers to `key`.
SEXP weak_create(SEXP key, SEXP value) {
  return unwind_protect([&] { return R_MakeWeakRef(key, value, R_NilValue, FALSE); });
}

/// NULL once the key has been collected.
SEXP weak_value(SEXP reference) {
  return unwind_protect([&] { return R_WeakRefValue(reference); });
}

/// R would otherwise keep the reference and its value for as long as the key.
void weak_clear(SEXP reference) {
  unwind_protect([&] {
    R_RunWeakRefFinalizer(reference);
    return R_NilValue;
  });
}

const Module kModule("weak",
                     {MX_FUNCTION(weak_create), MX_FUNCTION(weak_value), MX_FUNCTION(weak_clear)});

}  // namespace
}  // namespace mx::r
