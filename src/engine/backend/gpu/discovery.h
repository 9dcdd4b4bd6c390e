#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

namespace mx::gpu {

class Runtime;

/// The outcome of looking for one thing that a runtime needs, such as a driver or a library.
struct Component {
  /// "NVRTC".
  std::string name;
  /// Whether devices can work without it, as they can without cuDNN.
  bool is_optional = false;
  /// Where it was found, and its version. Each is empty if unknown.
  std::string path;
  std::string version;
  /// Every path tried, each followed by why it failed, if it did.
  std::vector<std::string> tried;
  /// Empty if it is usable. Otherwise whole sentences: what is wrong, and what to do about it.
  std::string problem;
};

struct DeviceInfo {
  std::string name;
  /// "compute capability 9.0".
  std::string details;
  size_t memory_bytes = 0;
  bool has_float64 = true;
};

/// What a runtime found on this machine. If it lists no device, a component's problem says why.
struct Discovery {
  std::vector<Component> components;
  /// Those that can be opened: none if a component that they need is missing.
  std::vector<DeviceInfo> devices;
};

// Each pair is defined in its own folder, which is compiled only if build_config.h says so.
// Discovery is called at most once in a process, and reports failures instead of throwing them.
// Opening comes after it, at most once with success for each position in its `devices`.

Discovery discover_cuda();
std::unique_ptr<Runtime> open_cuda(int index);

/// Lists GPUs, followed by devices of every other kind if `admits_any_device`.
Discovery discover_opencl(bool admits_any_device);
std::unique_ptr<Runtime> open_opencl(int index);

}  // namespace mx::gpu
