#include "backend/cpu/kernels.h"
#include "base/error.h"

namespace mx::cpu {

std::unique_ptr<Kernel> make_kernel(const Factorize& /*op*/, const KernelSpec& /*spec*/) {
  fail(ErrorKind::kDevice, "Factorize is not implemented.");
}

}  // namespace mx::cpu
