#include "backend/cpu/kernels.h"
#include "base/error.h"

namespace mx::cpu {

std::unique_ptr<Kernel> make_kernel(const Recurrent& /*op*/, const KernelSpec& /*spec*/) {
  fail(ErrorKind::kDevice, "Recurrent is not implemented.");
}

int64_t recurrent_reserve(const Recurrent& /*op*/) { return 1; }

}  // namespace mx::cpu
