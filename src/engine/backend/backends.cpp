#include "backend/backends.h"

#include "backend/cpu/device.h"
#include "base/error.h"
#include "runtime/device.h"

namespace mx {

Device& device_for(Context context) {
  if (context.type == DeviceType::kCpu) return cpu::device();
  fail(ErrorKind::kDevice, "Cannot use ", context.name(), ": this build has no GPU support.");
}

}  // namespace mx
