#include "backend/gpu/families.h"
#include "base/error.h"

namespace mx::gpu {

void add_steps(Plan& /*plan*/, const Sort& /*op*/, const KernelSpec& /*spec*/) {
  fail(ErrorKind::kDevice, "Sort is not implemented.");
}

void add_steps(Plan& /*plan*/, const Scan& /*op*/, const KernelSpec& /*spec*/) {
  fail(ErrorKind::kDevice, "Scan is not implemented.");
}

}  // namespace mx::gpu
