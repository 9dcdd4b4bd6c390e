#pragma once

#include <cstdint>
#include <string>

namespace mx {

/// The values are MXNet's device type codes.
enum class DeviceType : int32_t { kCpu = 1, kGpu = 2 };

/// Where an array lives. Every CPU id is valid, and all share one device.
struct Context {
  DeviceType type = DeviceType::kCpu;
  int32_t id = 0;

  bool operator==(const Context& other) const { return type == other.type && id == other.id; }
  bool operator!=(const Context& other) const { return !(*this == other); }

  /// "cpu(0)".
  std::string name() const {
    return (type == DeviceType::kCpu ? "cpu(" : "gpu(") + std::to_string(id) + ")";
  }
};

}  // namespace mx
