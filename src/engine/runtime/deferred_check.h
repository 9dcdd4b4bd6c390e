#pragma once

#include <memory>
#include <string>

#include "runtime/ndarray.h"

namespace mx {

/// A warning or error that a kernel raises by setting a flag in device memory. Reading the flag
/// would stall an asynchronous queue, so it is read when the host waits anyway.
struct DeferredCheck {
  NDArray flag;
  std::string message;
  bool is_error = false;
  bool is_pending = false;
  bool was_reported = false;
};

/// Notes that work which may set the flag has been queued.
void schedule(const std::shared_ptr<DeferredCheck>& check);

/// Warns, once for each DeferredCheck, about the flags that are set, or throws for those of errors.
/// Unless `may_wait`, it leaves those on asynchronous devices for later.
void report_deferred_checks(bool may_wait);

}  // namespace mx
