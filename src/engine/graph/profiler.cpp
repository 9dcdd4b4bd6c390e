#include "graph/profiler.h"

#include <atomic>
#include <mutex>
#include <utility>

namespace mx::profiler {
namespace {

std::atomic<bool> running{false};
thread_local const std::string* current_operator = nullptr;

struct Recorder {
  static Recorder& get() {
    static Recorder instance;
    return instance;
  }

  std::mutex mutex;
  Settings settings;
  Trace trace;
  Clock::time_point origin;
};

double microseconds(Clock::duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

bool is_wanted(Event::Kind kind, const Settings& settings) {
  if (kind == Event::Kind::kMemory) return settings.memory;
  return kind == Event::Kind::kSymbolic ? settings.symbolic : settings.imperative;
}

void add(Event event, Clock::time_point start) {
  Recorder& recorder = Recorder::get();
  const std::lock_guard lock(recorder.mutex);
  if (!is_wanted(event.kind, recorder.settings)) return;
  if (recorder.trace.events.size() == kMaxEvents) {
    ++recorder.trace.dropped;
    return;
  }
  event.start = microseconds(start - recorder.origin);
  recorder.trace.events.push_back(std::move(event));
}

}  // namespace

void start(const Settings& settings) {
  Recorder& recorder = Recorder::get();
  const std::lock_guard lock(recorder.mutex);
  recorder.settings = settings;
  if (recorder.trace.events.empty()) recorder.origin = Clock::now();
  running = true;
}

void stop() { running = false; }

bool is_running() { return running.load(std::memory_order_relaxed); }

Trace trace() {
  const std::lock_guard lock(Recorder::get().mutex);
  return Recorder::get().trace;
}

void clear() {
  const std::lock_guard lock(Recorder::get().mutex);
  Recorder::get().trace = {};
}

ImperativeScope::ImperativeScope(const std::string& operator_name)
    : outer_(std::exchange(current_operator, &operator_name)) {}

ImperativeScope::~ImperativeScope() { current_operator = outer_; }

void add_kernel(Context context, const std::string& label, const char* family, Effort effort,
                Clock::time_point start) {
  const double duration = microseconds(Clock::now() - start);
  if (current_operator != nullptr) {
    add({Event::Kind::kImperative, context, 0, duration, *current_operator, family, effort}, start);
  } else {
    add({Event::Kind::kSymbolic, context, 0, duration, label.empty() ? family : label, family,
         effort},
        start);
  }
}

void add_memory(Context context, size_t bytes) {
  add({Event::Kind::kMemory, context, 0, static_cast<double>(bytes), "Memory", "", {}},
      Clock::now());
}

}  // namespace mx::profiler
