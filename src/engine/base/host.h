#pragma once

#include <cstddef>
#include <string>

namespace mx {

/// The services of the program that embeds the engine. Any of them may be null, and any may throw
/// an exception of the host's own, which the engine lets pass.
struct Host {
  void (*warn)(const std::string& message) = nullptr;
  void (*log)(const std::string& message) = nullptr;
  void (*check_interrupt)() = nullptr;
  /// Frees unreachable arrays: the recently made ones, or all of them if `full`.
  void (*collect_garbage)(bool full) = nullptr;
  /// Whether messages print shapes fastest axis first, as R does.
  bool reverses_dims = false;
};

/// The services are then used on the calling thread only, since R is not thread-safe.
void set_host(const Host& host);

namespace host {
bool takes_warnings();
void warn(const std::string& message);
void log(const std::string& message);
void check_interrupt();
/// For a loop of short steps. A small one never checks.
inline void check_interrupt_at(size_t step) {
  if (step % 4096 == 4095) check_interrupt();
}
/// False if there was no collector to ask.
bool collect_garbage(bool full);
bool reverses_dims();
}  // namespace host

}  // namespace mx
