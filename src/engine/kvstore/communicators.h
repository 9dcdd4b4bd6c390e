#pragma once

#include <vector>

#include "kvstore/job.h"
#include "kvstore/kvstore.h"
#include "runtime/device_group.h"

namespace mx {

/// The groups across which gradients are summed. Either may be null.
struct Communicators {
  /// Every rank calls this at once, if the placement is distributed.
  static Communicators assemble(const std::vector<Context>& contexts, Placement placement);

  /// Only with several ranks.
  Job* job = nullptr;
  /// The cards of every rank.
  DeviceGroup* cards = nullptr;
};

}  // namespace mx
