// Runs what record() in R/trace.R has made. A step's kernels push R's interpreter out of the cache,
// so doing this in R would take a good part of the time of a small step.

#include "bindings/donor.h"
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

/// The new arrays of one run. `donation` is NULL, or from donation_for() in R/compile.R.
SEXP run_on(Recording& recorded, const std::vector<SEXP>& leaves, SEXP donation) {
  if (donation == R_NilValue) return results_to_r(recorded.run(leaves));
  Donor& donor = kDonor.get(element(donation, "donor"), "f");
  donor.take_back(recorded, leaves, as_count(element(donation, "begin"), "begin"),
                  as_count(element(donation, "end"), "end"));
  return donor.hand_out(recorded.run(leaves));
}

/// The function's result, in a list of one.
SEXP run(SEXP recording, const std::vector<SEXP>& leaves) {
  Recording& recorded = kRecording.get(element(recording, "handle"), "f");
  call_each(element(recording, "before"));
  const Protected arrays(run_on(recorded, leaves, element(recording, "donation")));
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

/// `donor` if it is usable, which it is not in a function that was saved and loaded.
SEXP donor_or_new(SEXP donor) {
  const bool is_usable = kDonor.is(donor) && R_ExternalPtrAddr(donor) != nullptr;
  return is_usable ? donor : kDonor.wrap(std::make_shared<Donor>());
}

const Module kModule("replay", {MX_FUNCTION(donor_or_new), MX_FUNCTION(recording_run)});

}  // namespace

SEXP recording_replay(SEXP recordings, SEXP arguments, SEXP first, SEXP untraced) {
  return guard_function([&] { return replay(recordings, arguments, first, untraced); });
}

}  // namespace mx::r
