#include "base/environment.h"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string_view>

#include "base/error.h"

namespace mx {
namespace {

std::string_view value_of(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void check_choice(const char* name, const std::string& value,
                  const std::vector<std::string>& choices) {
  if (std::find(choices.begin(), choices.end(), value) != choices.end()) return;
  std::string listed;
  for (size_t i = 0; i < choices.size(); ++i) {
    if (i > 0) listed += i + 1 < choices.size() ? ", " : " or ";
    listed += text("\"", choices[i], "\"");
  }
  fail(ErrorKind::kArgument, name, " must be ", listed, ", not \"", value, "\".");
}

}  // namespace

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

bool flag_setting(const char* name, bool if_unset) {
  const std::string_view value = value_of(name);
  if (value.empty()) return if_unset;
  if (value != "0" && value != "1") {
    fail(ErrorKind::kArgument, name, " must be 0 or 1, not \"", value, "\".");
  }
  return value == "1";
}

std::string choice_setting(const char* name, const std::vector<std::string>& choices) {
  std::string value(value_of(name));
  if (!value.empty()) check_choice(name, value, choices);
  return value;
}

std::vector<std::string> list_setting(const char* name, const std::vector<std::string>& choices) {
  std::vector<std::string> items;
  if (value_of(name).empty()) return items;
  std::istringstream list{std::string(value_of(name))};
  for (std::string item; std::getline(list >> std::ws, item, ',');) {
    check_choice(name, item, choices);
    items.push_back(item);
  }
  return items;
}

std::string compilation_settings() {
  std::string settings;
  for (const char* name : {"MXNET_DISABLE_REWRITES", "MXNET_CPU_WINOGRAD", "MXNET_ENGINE_TYPE"}) {
    settings.append(value_of(name)).push_back('\n');
  }
  return settings;
}

}  // namespace mx
