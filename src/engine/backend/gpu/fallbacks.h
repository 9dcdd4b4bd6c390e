#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace mx::gpu {

/// Work that took a slower path than the settings asked for. Its results are still right.
struct Fallback {
  /// "graph", "convolution", "recurrent" or "upload".
  std::string kind;
  /// Whole sentences.
  std::string reason;
  int64_t count = 0;
};

/// Also appends a line to the file MXNET_GPU_FALLBACK_LOG, which several processes may share.
void count_fallback(const std::string& kind, const std::string& reason);

/// Those of this process on all its GPUs, sorted by kind and reason.
std::vector<Fallback> fallbacks();

}  // namespace mx::gpu
