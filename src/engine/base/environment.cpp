#include "base/environment.h"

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

}  // namespace mx
