#pragma once

#include "bindings/r.h"

// In a loop such as `p <- step(p)`, R takes hundreds of steps to collect the old weights, and each
// step then writes to memory that no cache holds. But R counts references, so a compiled function
// can see that an earlier result has none left, and free its arrays at once.
//
// The counts are the ones by which R changes a vector in place. They may be too high, which only
// leaves an array to the collector. They leave out what C code has merely protected, as it does
// with a new value, so an array is freed only if it has since been an argument.

namespace mx::r {

/// Watches a new list, without keeping it from the collector.
void watch_result(SEXP list);

/// For use within a replacement function. Elsewhere the counts leave out R's own stack.
void free_spent_results();

}  // namespace mx::r
