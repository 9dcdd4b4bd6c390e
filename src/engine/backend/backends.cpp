#include "backend/backends.h"

#include "backend/cpu/device.h"
#include "runtime/device.h"

namespace mx {

Device& device_for(Context context) {
  return context.type == DeviceType::kCpu ? cpu::device() : gpu::device(context.id);
}

}  // namespace mx
