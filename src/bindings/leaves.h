#pragma once

#include <vector>

#include "bindings/r.h"

namespace mx::r {

/// A copy of the nested `list` with a place for each of its leaves, which are added to `leaves`.
/// Those are MXNDArrays and traced values, and R's numbers without a class too in the element at
/// `numbers_at`, which counts from 1.
SEXP outline_of(SEXP list, size_t numbers_at, std::vector<SEXP>& leaves);

/// The outline, with the elements of `list` in its places.
SEXP put_leaves(SEXP outline, SEXP list);

}  // namespace mx::r
