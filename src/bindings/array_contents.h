#pragma once

#include <memory>

#include "bindings/r.h"
#include "runtime/ndarray.h"

namespace mx::r {

/// What an MXNDArray holds: an array of its own, a loan, or nothing once it has been donated.
struct ArrayContents {
  NDArray own;
  std::shared_ptr<const NDArray> loan = nullptr;

  const NDArray& to_read() const { return loan ? *loan : own; }
};

/// Null unless `value` is an MXNDArray whose contents are in the engine.
std::shared_ptr<ArrayContents> contents_of(SEXP value);

}  // namespace mx::r
