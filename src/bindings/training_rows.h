#pragma once

#include <string>

#include "bindings/r.h"
#include "runtime/ndarray.h"

namespace mx::r {

/// The rows of a numeric matrix, or of a list of numeric columns, as the samples of a float32 CPU
/// array. R's t() would hold a second copy in double precision. Throws, with the row and column,
/// for a value that is missing or beyond float32.
NDArray rows_as_samples(SEXP value, const std::string& arg);

}  // namespace mx::r
