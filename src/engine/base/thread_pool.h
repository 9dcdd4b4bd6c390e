#pragma once

#include <cstddef>
#include <cstdint>

#include "base/function_ref.h"

namespace mx {

constexpr int kMaxThreads = 256;

/// Threads that share CPU work, the caller included. It starts as default_thread_count(), of
/// base/cpu_limits.h. It is 1 in a forked child, whose parent is taken to be running such children
/// on all its cores.
int thread_count();
void set_thread_count(int count);

/// While one exists, thread_count() is 1 for this thread. Kernels that are prepared or run
/// meanwhile keep all their work to themselves, as the parts of one task should.
class SingleThreaded {
 public:
  SingleThreaded();
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;
  ~SingleThreaded();

 private:
  bool was_single_;
};

/// Joins the workers, as before unloading the library. Later work starts them again.
void stop_threads();

/// Runs task(0) to task(count - 1) and returns when all are done. Any thread may take any task, so
/// scratch memory belongs to a task number, and results cannot depend on scheduling. A nested or
/// concurrent call runs on its caller alone. The first exception reaches the caller.
void parallel_tasks(int count, FunctionRef<void(int)> task);

/// For the running task to use until it returns: memory that stays with its thread, and so in that
/// core's cache. Null if the thread has none that large.
void* thread_scratch(size_t bytes);

/// Calls body(begin, end) over [0, count), in at most one piece a thread, none under `grain`.
void parallel_for(int64_t count, int64_t grain, FunctionRef<void(int64_t, int64_t)> body);

}  // namespace mx
