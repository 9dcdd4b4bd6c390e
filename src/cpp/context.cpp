#include "backend/backends.h"
#include "base/random.h"
#include "base/thread_pool.h"
#include "internals.h"

namespace mxnet::cpp {

void GpuTurn::include(mx::Context context) {
  // Never destroyed, since a static Executor may outlive it.
  static auto& mutex = *new std::recursive_mutex;
  if (context.type == mx::DeviceType::kGpu && !lock_) lock_ = std::unique_lock(mutex);
}

void GpuTurn::include(const std::vector<mx::NDArray>& arrays) {
  for (const mx::NDArray& array : arrays) include(array.context());
}

int GetGPUCount() { return static_cast<int>(mx::survey().devices.size()); }

void SetNumThreads(int count) { mx::set_thread_count(count); }

void RandomSeed(unsigned long long seed) { mx::seed_random(seed); }

}  // namespace mxnet::cpp
