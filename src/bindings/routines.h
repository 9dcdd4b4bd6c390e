#pragma once

#include "bindings/r.h"

// What R reaches by .Call(), as `native$<name>`. These are in no module, since a loop calls them so
// often that a module's closure would add a tenth to its time.

namespace mx::r {

/// What the mx.nd wrappers call.
SEXP nd_call(SEXP operator_name, SEXP values);
/// One of R's operators, between a real array and an array or a number, and otherwise NULL.
/// `operators` are for two arrays, for a number on the right and for one on the left.
SEXP nd_arithmetic(SEXP operators, SEXP lhs, SEXP rhs);

SEXP iterator_next(SEXP handle);
/// Arrays of their own each time, since scripts keep batches and write to them.
SEXP iterator_value(SEXP handle);

/// Runs the one of the `recordings` that was made for such a call, if it still holds, and gives the
/// result in a list of one. Otherwise NULL.
SEXP recording_replay(SEXP recordings, SEXP arguments, SEXP first, SEXP untraced);
SEXP updater_set_rate(SEXP updater, SEXP rate);

}  // namespace mx::r
