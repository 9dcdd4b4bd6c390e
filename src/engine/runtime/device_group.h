#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/device.h"

namespace mx {

/// Cards that sum buffers among themselves, beside their queues and with no help from the host.
class DeviceGroup {
 public:
  /// How this process's cards fit among those of others.
  struct Membership {
    int first = 0;
    int size = 0;
    /// Gives the bytes that were passed in the process that has the first card.
    FunctionRef<std::string(std::string)> broadcast;
  };

  virtual ~DeviceGroup() = default;

  /// Takes a buffer of floats on each card of this process, and makes each the sum of all. It
  /// starts when the work queued so far is done, and later work does not wait for it.
  virtual void start_sum(const std::vector<Address>& buffers, int64_t count) = 0;
  /// Makes later work wait for the sums.
  virtual void finish() = 0;
};

/// Whether these are different cards of a backend that can group them.
bool can_group(const std::vector<Context>& contexts);

/// Every member calls this at once. Groups are slow to make, so they are kept, and like devices
/// they live until the process ends. Defined in backend/backends.cpp.
DeviceGroup& group_for(const std::vector<Context>& contexts,
                       const DeviceGroup::Membership& membership);

}  // namespace mx
