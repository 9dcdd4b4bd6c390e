#include "backend/gpu/families.h"
#include "base/error.h"

namespace mx::gpu {

void add_steps(Plan& /*plan*/, const Recurrent& /*op*/, const KernelSpec& /*spec*/) {
  fail(ErrorKind::kDevice, "Recurrent is not implemented.");
}

int64_t recurrent_reserve(Runtime& /*runtime*/, const Recurrent& /*layer*/) { return 1; }

}  // namespace mx::gpu
