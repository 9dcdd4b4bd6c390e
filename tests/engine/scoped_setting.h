#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/environment.h"

namespace mx {

/// Sets an environment variable, in UTF-8, for as long as it lives.
class ScopedSetting {
 public:
  ScopedSetting(const char* name, const std::string& value)
      : name_(name), before_(path_setting(name)) {
    set(value);
  }
  ScopedSetting(const ScopedSetting&) = delete;
  ScopedSetting& operator=(const ScopedSetting&) = delete;
  ~ScopedSetting() { set(before_); }

 private:
  /// Windows has no empty variables.
  void set(const std::string& value) const {
#ifdef _WIN32
    _wputenv_s(std::filesystem::path(name_).c_str(), std::filesystem::u8path(value).c_str());
#else
    value.empty() ? unsetenv(name_) : setenv(name_, value.c_str(), 1);
#endif
  }

  const char* name_;
  std::string before_;
};

}  // namespace mx
