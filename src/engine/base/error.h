#pragma once

#include <stdexcept>
#include <string>

#include "base/text.h"

namespace mx {

/// What went wrong. The host turns each kind into a condition class.
enum class ErrorKind { kArgument, kShape, kMemory, kDevice, kFile, kUnsupported, kInternal };

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

[[noreturn]] void throw_error(ErrorKind kind, std::initializer_list<TextPart> parts);

/// Throws an Error. Messages are whole sentences in the user's terms.
template <class... Parts>
[[noreturn]] void fail(ErrorKind kind, const Parts&... parts) {
  throw_error(kind, {TextPart(parts)...});
}

/// Runs `work`, and puts `label()` and a colon before the message of any Error from it.
template <class Label, class Work>
auto with_label(const Label& label, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    const std::string prefix = label();
    if (prefix.empty()) throw;
    fail(error.kind(), prefix, ": ", error.what());
  }
}

/// Guards an invariant that no user input can break.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) fail(ErrorKind::kInternal, "Internal error, please report it: ", invariant, ".");
}

}  // namespace mx
