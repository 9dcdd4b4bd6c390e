#include "bindings/session.h"

#include "backend/backends.h"
#include "base/host.h"
#include "base/random.h"
#include "base/thread_pool.h"
#include "bindings/handle.h"
#include "bindings/module.h"
#include "bindings/values.h"
#include "graph/program_cache.h"
#include "graph/symbol.h"
#include "kvstore/job.h"
#include "runtime/device.h"

namespace mx::r {
namespace {

void warn(const std::string& message) {
  call("mx_warn", {Protected(to_r(message)), Protected(to_r("engine"))});
}

void log(const std::string& message) { call("message", {Protected(to_r(message))}); }

void check_interrupt() {
  unwind_protect([] {
    R_CheckUserInterrupt();
    return R_NilValue;
  });
}

void collect_garbage(bool full) {
  // A device asks for a full collection when it is short of memory.
  if (full) program_cache::free_memory();
  // R's C interface offers only the full collection.
  call("gc", {to_r(false), to_r(false), to_r(full)});
}

void session_end() { end_session(); }

SEXP context_make(SEXP is_gpu, SEXP id) {
  return to_r(Context{as_flag(is_gpu, "is_gpu") ? DeviceType::kGpu : DeviceType::kCpu,
                      static_cast<int32_t>(as_count(id, "dev.id"))});
}

SEXP context_default(SEXP context) {
  default_context() = as_context(context, "new");
  return to_r(default_context());
}

/// Like set.seed(), it drops a fraction.
void random_seed(SEXP seed) {
  const double number = as_number(seed, "seed");
  if (number <= -0x1p63 || number >= 0x1p63) reject(seed, "seed", "a number below 2^63 in size");
  seed_random(static_cast<uint64_t>(static_cast<int64_t>(number)));
}

/// Calls an R function, and leaves the random numbers and the counters of names as they were.
SEXP without_trace(SEXP function) {
  const RandomDetour random;
  const NamingDetour naming;
  return call(function);
}

SEXP threads_get() { return to_r(thread_count()); }

void threads_set(SEXP count) {
  set_thread_count(static_cast<int>(as_count(count, "n", 1, kMaxThreads)));
}

SEXP isa_list() { return to_r(instruction_sets()); }

SEXP isa_get() { return to_r(instruction_set()); }

void isa_set(SEXP name) {
  set_instruction_set(as_string(name, "name"));
  program_cache::clear();
}

SEXP memory_stats(SEXP context) {
  const MemoryStats stats = device_for(as_context(context, "ctx")).pool().stats();
  return Record()
      .add("live", to_r(static_cast<double>(stats.live)))
      .add("cached", to_r(static_cast<double>(stats.cached)))
      .add("peak", to_r(static_cast<double>(stats.peak)))
      .add("allocations", to_r(static_cast<double>(stats.allocations)))
      .finish();
}

const Module kModule("session",
                     {MX_FUNCTION(session_end), MX_FUNCTION(context_make),
                      MX_FUNCTION(context_default), MX_FUNCTION(random_seed),
                      MX_FUNCTION(without_trace), MX_FUNCTION(threads_get),
                      MX_FUNCTION(threads_set), MX_FUNCTION(isa_list), MX_FUNCTION(isa_get),
                      MX_FUNCTION(isa_set), MX_FUNCTION(memory_stats)});

}  // namespace

void start_session() { set_host({warn, log, check_interrupt, collect_garbage, true}); }

void end_session() {
  finish_work();
  Job::leave();
  release_handles();
  program_cache::clear();
  stop_threads();
}

}  // namespace mx::r
