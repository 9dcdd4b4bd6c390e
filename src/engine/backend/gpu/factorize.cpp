#include "backend/gpu/families.h"
#include "base/error.h"

namespace mx::gpu {

void add_steps(Plan& /*plan*/, const Factorize& /*op*/, const KernelSpec& /*spec*/) {
  fail(ErrorKind::kDevice, "Factorize is not implemented.");
}

}  // namespace mx::gpu
