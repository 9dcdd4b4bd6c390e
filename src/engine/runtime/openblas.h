#pragma once

#include <mutex>

#include "base/function_ref.h"

// The precautions for calling OpenBLAS, which serves as the BLAS and often as R's LAPACK too. In a
// build without it, only those about memory apply.

namespace mx::openblas {

/// Runs `work` with OpenBLAS kept to the threads that call it, and then restores its setting,
/// which R may share.
void run_single_threaded(FunctionRef<void()> work);

/// To hold during a call. Built without threads, OpenBLAS may hand one buffer to two callers.
std::unique_lock<std::mutex> lock_if_sequential();

/// True under `ulimit -v` or `-d`. When OpenBLAS is refused a buffer, it asks again for ever, or
/// ends the process.
bool memory_is_limited();

/// Throws ErrorKind::kMemory if such a limit leaves no room for one caller's buffer. It does so in
/// every build, since R's LAPACK may be OpenBLAS's where configure found no headers for it.
void require_room_for_buffer();

/// How many threads may call it at once.
int max_callers();

}  // namespace mx::openblas
