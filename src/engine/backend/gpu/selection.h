#pragma once

#include <string>
#include <vector>

#include "backend/gpu/discovery.h"
#include "runtime/device.h"

namespace mx::gpu {

/// One of the two runtimes.
struct Backend {
  /// "cuda" or "opencl".
  std::string name;
  bool is_built = false;
  /// A backend is not searched for if it was ruled out, or if an earlier one has devices.
  bool was_searched = false;
  Discovery found;
};

/// What this process found when it first needed a GPU. GPU numbers refer to one backend's devices:
/// CUDA's, or OpenCL's where CUDA has none. MXNET_GPU_BACKEND rules out all but the one it names.
struct Survey {
  std::vector<Backend> backends;
  /// The backend in use and its devices. Both are empty if there is no GPU.
  std::string chosen;
  std::vector<DeviceInfo> devices;
};

const Survey& survey();

/// Opens a GPU on first use, or says what is missing and where it was sought.
Device& device(int index);

/// Waits for every open GPU, and ignores failures. A host calls it before exiting, because a driver
/// that is still at work may crash as the process takes its libraries apart.
void finish_work() noexcept;

}  // namespace mx::gpu
