#pragma once

#include "runtime/device.h"

namespace mx::cpu {

/// The one device behind every CPU context.
Device& device();

}  // namespace mx::cpu
