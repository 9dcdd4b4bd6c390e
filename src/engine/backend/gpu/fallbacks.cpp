#include "backend/gpu/fallbacks.h"

#include <map>
#include <mutex>
#include <utility>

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
