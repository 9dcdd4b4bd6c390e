#include "backend/gpu/families.h"
#include "base/error.h"

namespace mx::gpu {

void add_steps(Plan& /*plan*/, const Merged& /*merged*/, const KernelSpec& /*spec*/) {
  fail(ErrorKind::kInternal, "This GPU merges no launches.");
}

}  // namespace mx::gpu
