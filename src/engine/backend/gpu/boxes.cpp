#include "backend/gpu/families.h"
#include "base/error.h"

namespace mx::gpu {

void add_steps(Plan& /*plan*/, const BoxArgMax& /*op*/, const KernelSpec& /*spec*/) {
  fail(ErrorKind::kDevice, "BoxArgMax is not implemented.");
}

}  // namespace mx::gpu
