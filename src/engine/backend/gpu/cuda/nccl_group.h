#pragma once

#include <memory>
#include <vector>

#include "backend/gpu/cuda/nccl_api.h"
#include "backend/gpu/cuda/queue.h"
#include "runtime/device_group.h"

namespace mx::gpu::cuda {

/// The queues must outlive the group.
std::unique_ptr<DeviceGroup> make_nccl_group(const Nccl& nccl,
                                             const std::vector<const Queue*>& queues,
                                             const DeviceGroup::Membership& membership);

}  // namespace mx::gpu::cuda
