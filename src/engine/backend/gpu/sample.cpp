#include "backend/gpu/families.h"
#include "base/error.h"

namespace mx::gpu {

void add_steps(Plan& /*plan*/, const Sample& /*op*/, const KernelSpec& /*spec*/) {
  fail(ErrorKind::kDevice, "Sample is not implemented.");
}

}  // namespace mx::gpu
