#include "backend/gpu/process.h"

#include <unistd.h>

#include "base/error.h"

namespace mx::gpu {

OwningProcess::OwningProcess() : id_(getpid()) {}

bool OwningProcess::is_current() const { return id_ == getpid(); }

void OwningProcess::require() const {
  if (is_current()) return;
  fail(ErrorKind::kDevice,
       "A GPU cannot be used in a forked process, such as one of mclapply(), once its parent has "
       "used or counted GPUs. Use the CPU there, or start new processes with "
       "parallel::makeCluster().");
}

}  // namespace mx::gpu
