#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/context.h"
#include "runtime/primitives.h"

// Keeps the time of each kernel that any Program runs. While it is stopped, a run costs one test.

namespace mx::profiler {

using Clock = std::chrono::steady_clock;

/// What to record.
struct Settings {
  bool symbolic = true;
  bool imperative = true;
  bool memory = true;
};

struct Event {
  enum class Kind { kSymbolic, kImperative, kMemory };
  Kind kind = Kind::kSymbolic;
  Context context;
  /// Microseconds since the trace began.
  double start = 0;
  /// A kernel's microseconds, or the bytes in use.
  double amount = 0;
  /// The layer or the operator, and the family of its kernel.
  std::string name;
  const char* family = "";
  Effort effort;
};

/// Later events are only counted, so that a profiler left running cannot fill the memory.
constexpr size_t kMaxEvents = 500000;

struct Trace {
  std::vector<Event> events;
  int64_t dropped = 0;
};

/// Continues the trace.
void start(const Settings& settings);
void stop();
bool is_running();

Trace trace();
void clear();

/// While one lives, this thread's kernels belong to a call of that operator on arrays.
class ImperativeScope {
 public:
  explicit ImperativeScope(const std::string& operator_name);
  ImperativeScope(const ImperativeScope&) = delete;
  ImperativeScope& operator=(const ImperativeScope&) = delete;
  ~ImperativeScope();

 private:
  const std::string* outer_;
};

/// For a kernel that has just finished.
void add_kernel(Context context, const std::string& label, const char* family, Effort effort,
                Clock::time_point start);
void add_memory(Context context, size_t bytes);

}  // namespace mx::profiler
