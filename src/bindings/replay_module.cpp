// Runs what record() in R/trace.R has made. A step's kernels push R's interpreter out of the cache,
// so doing this in R would take a good part of the time of a small step.

#include "bindings/leaves.h"
#include "bindings/module.h"
#include "bindings/objects.h"
#include "bindings/recording.h"
#include "bindings/routines.h"
#include "runtime/deferred_check.h"

namespace mx::r {
namespace {

/// As identical() with `num.eq = FALSE`, which tells 0 from -0.
bool are_identical(SEXP a, SEXP b) {
  constexpr int kNumbersAsBits = 1;
  constexpr int kWithEnvironments = 16;
  return R_compute_identical(a, b, kNumbersAsBits | kWithEnvironments) == TRUE;
}

/// Whether each guard's `code` still gives its `value`.
bool guards_hold(SEXP guards) {
  const auto check = [guards] {
    bool holds = true;
    for (R_xlen_t i = 0; holds && i < Rf_xlength(guards); ++i) {
      SEXP guard = VECTOR_ELT(guards, i);
      SEXP now = Rf_protect(Rf_eval(element(guard, "code"), element(guard, "source")));
      holds = are_identical(now, element(guard, "value"));
      Rf_unprotect(1);
    }
    return to_r(holds);
  };
  return as_flag(unwind_protect(check), "guards");
}

void call_each(SEXP hooks) {
  for (SEXP hook : as_list(hooks, "hooks")) call(hook);
}

/// The function's result, in a list of one.
SEXP run(SEXP recording, const std::vector<SEXP>& leaves) {
  Recording& recorded = kRecording.get(element(recording, "handle"), "f");
  call_each(element(recording, "before"));
  const Protected arrays(results_to_r(recorded.run(leaves)));
  report_deferred_checks(false);
  call_each(element(recording, "after"));
  SEXP conversions = element(recording, "conversions");
  const Protected results(Rf_xlength(conversions) > 0 ? call("converted", {arrays, conversions})
                                                      : static_cast<SEXP>(arrays));
  return put_leaves(element(recording, "outline"), results);
}

SEXP recording_run(SEXP recording, SEXP leaves) { return run(recording, as_list(leaves, "x")); }

SEXP replay(SEXP recordings, SEXP arguments, SEXP first, SEXP untraced) {
  std::vector<SEXP> leaves;
  const Protected outline(outline_of(arguments, as_count(first, "first"), leaves));
  for (SEXP recording : as_list(recordings, "recordings")) {
    SEXP key = element(recording, "key");
    // One that was saved and loaded has lost its trace.
    if (R_ExternalPtrAddr(element(recording, "handle")) != nullptr &&
        are_identical(element(key, "outline"), outline) &&
        are_identical(element(key, "untraced"), untraced) &&
        as_context(element(recording, "context"), "ctx") == default_context() &&
        guards_hold(element(recording, "guards"))) {
      return run(recording, leaves);
    }
  }
  return R_NilValue;
}

const Module kModule("replay", {MX_FUNCTION(recording_run)});

}  // namespace

SEXP recording_replay(SEXP recordings, SEXP arguments, SEXP first, SEXP untraced) {
  return guard_function([&] { return replay(recordings, arguments, first, untraced); });
}

}  // namespace mx::r
