#pragma once

#include <string>
#include <vector>

// The one reader of environment variables. An empty variable counts as unset, and a value that is
// not among a variable's choices is an error that names them.

namespace mx {

/// A file or a folder, in UTF-8 on Windows too. Empty if unset.
std::string path_setting(const char* name);

/// The number that the value starts with, or 0 if that is not positive. It refuses nothing, since
/// most of these variables belong to other programs, which allow lists such as "4,2" or "8(x2)".
int count_setting(const char* name);

/// 0 or 1.
bool flag_setting(const char* name, bool if_unset);

/// One of `choices`, or empty if unset.
std::string choice_setting(const char* name, const std::vector<std::string>& choices);

/// Any of `choices`, with commas between them.
std::vector<std::string> list_setting(const char* name, const std::vector<std::string>& choices);

/// The variables that are read each time that a program is compiled, as one text for its key.
std::string compilation_settings();

}  // namespace mx
