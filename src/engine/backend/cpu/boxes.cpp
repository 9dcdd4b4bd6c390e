#include "backend/cpu/kernels.h"
#include "base/error.h"

namespace mx::cpu {

std::unique_ptr<Kernel> make_kernel(const BoxArgMax& /*op*/, const KernelSpec& /*spec*/) {
  fail(ErrorKind::kDevice, "BoxArgMax is not implemented.");
}

}  // namespace mx::cpu
