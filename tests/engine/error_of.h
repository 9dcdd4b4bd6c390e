#pragma once

#include <string>

#include "base/error.h"
#include "base/function_ref.h"

namespace mx {

/// The message of the Error that `work` throws, or "no error".
inline std::string error_of(FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace mx
