#pragma once

#include "bindings/r.h"
#include "graph/program_cache.h"

namespace mx::r {

/// Adds an R value: numbers by their values and dim, text by its bytes, and lists by name and
/// element. An MXNDArray or a symbol counts by its identity, and the key expires when R collects
/// it.
void add_to_key(ProgramKey& key, SEXP value);

/// Lives as long as a handle that Handle::get() has accepted. Defined in handle.cpp.
const std::shared_ptr<CacheOwner>& cache_owner_of(SEXP handle);

}  // namespace mx::r
