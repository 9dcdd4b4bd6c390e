#include "backend/cpu/kernels.h"
#include "base/error.h"

namespace mx::cpu {

std::unique_ptr<Kernel> make_kernel(const Sort& /*op*/, const KernelSpec& /*spec*/) {
  fail(ErrorKind::kDevice, "Sort is not implemented.");
}

std::unique_ptr<Kernel> make_kernel(const Scan& /*op*/, const KernelSpec& /*spec*/) {
  fail(ErrorKind::kDevice, "Scan is not implemented.");
}

}  // namespace mx::cpu
