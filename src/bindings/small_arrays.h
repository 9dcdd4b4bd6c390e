#pragma once

#include "bindings/r.h"
#include "runtime/ndarray.h"

// An object with a finalizer outlives one collection, and a loop that makes many leaves R's heap so
// scattered that all of R slows down. A small result is therefore handed over as its saved state,
// which R frees like any vector.

namespace mx::r {

bool is_small(const NDArray& array);

/// The bytes that pack_state() in R/handle.R would make of the array's state.
SEXP pack_small(const NDArray& array);
TensorType type_of_small(SEXP packed);
NDArray unpack_small(SEXP packed);

}  // namespace mx::r
