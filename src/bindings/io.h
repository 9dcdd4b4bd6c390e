#pragma once

#include <memory>

#include "bindings/objects.h"

namespace mx::r {

/// From the handle that the R function native_iterator() gives.
inline std::shared_ptr<DataIterator> as_iterator(SEXP handle) {
  return kIteratorHandle.share(handle, "iter");
}

}  // namespace mx::r
