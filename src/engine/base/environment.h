#pragma once

#include <string>

namespace mx {

/// An environment variable that names a file or a folder, in UTF-8 on Windows too. Empty if unset.
std::string path_setting(const char* name);

/// The number that an environment variable starts with. 0 if it is unset, or not positive.
int count_setting(const char* name);

}  // namespace mx
