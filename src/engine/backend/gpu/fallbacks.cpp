#include "backend/gpu/fallbacks.h"

#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <utility>

#include "base/environment.h"
#include "base/text.h"

namespace mx::gpu {
namespace {

struct Counts {
  std::mutex mutex;
  std::map<std::pair<std::string, std::string>, int64_t> by_cause;
};

Counts& counts() {
  static Counts instance;
  return instance;
}

}  // namespace

void count_fallback(const std::string& kind, const std::string& reason) {
  const std::lock_guard lock(counts().mutex);
  ++counts().by_cause[{kind, reason}];
  if (const std::string log = path_setting("MXNET_GPU_FALLBACK_LOG"); !log.empty()) {
    std::ofstream(std::filesystem::u8path(log), std::ios::app) << text(kind, ": ", reason, "\n");
  }
}

std::vector<Fallback> fallbacks() {
  const std::lock_guard lock(counts().mutex);
  std::vector<Fallback> all;
  for (const auto& [cause, count] : counts().by_cause) {
    all.push_back({cause.first, cause.second, count});
  }
  return all;
}

}  // namespace mx::gpu
