#pragma once

#include <vector>

#include "runtime/device_group.h"

// The GPU backend's side of runtime/device_group.h. Cards are given by index.

namespace mx::gpu {

bool can_group(const std::vector<int>& cards);
DeviceGroup& group_for(const std::vector<int>& cards, const DeviceGroup::Membership& membership);

}  // namespace mx::gpu
