#include "base/environment.h"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <filesystem>

namespace mx {

std::string path_setting(const char* name) {
#ifdef _WIN32
  const wchar_t* value = _wgetenv(std::filesystem::path(name).c_str());
#else
  const char* value = std::getenv(name);
#endif
  return value == nullptr ? "" : std::filesystem::path(value).u8string();
}

int count_setting(const char* name) {
  const char* setting = std::getenv(name);
  if (setting == nullptr) return 0;
  return static_cast<int>(std::clamp<long>(std::strtol(setting, nullptr, 10), 0, INT_MAX));
}

}  // namespace mx
