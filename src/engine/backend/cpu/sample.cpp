#include "backend/cpu/kernels.h"
#include "base/error.h"

namespace mx::cpu {

std::unique_ptr<Kernel> make_kernel(const Sample& /*op*/, const KernelSpec& /*spec*/) {
  fail(ErrorKind::kDevice, "Sample is not implemented.");
}

}  // namespace mx::cpu
