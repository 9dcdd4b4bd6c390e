#pragma once

#include <string_view>

#include "bindings/values.h"
#include "runtime/ndarray.h"

// Which type R's numbers get as an array. `numbers` passes is_numeric(), and has no class but
// perhaps integer64.

namespace mx::r {

DType as_dtype(SEXP name, std::string_view arg);

/// float32, unless that would change one of R's integers.
DType default_type(SEXP numbers);

/// One that changes none of them, as positions need. It is float32 only below 2^24.
DType exact_type(SEXP numbers);

/// For work with an array of the type `other`: that type, unless it has 16 bits, or is of integers
/// and cannot hold the numbers.
DType type_beside(SEXP numbers, DType other);

/// An MXNDArray as it is. An R array, with or without a class, is copied into the type that
/// `choose` gives for its numbers. Throws if that is of integers and would change one.
NDArray typed_array(SEXP value, std::string_view arg, Context context,
                    FunctionRef<DType(SEXP)> choose);

}  // namespace mx::r
