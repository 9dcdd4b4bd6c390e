#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#ifndef _WIN32
#include <pthread.h>
#endif

#include "base/aligned_memory.h"
#include "base/cpu_limits.h"
#include "base/error.h"
#include "base/float_mode.h"

namespace mx {
namespace {

/// Waking a thread costs more than a small layer, so a worker stays up between the kernels of a
/// step, and through the R code between two steps.
constexpr auto kStayAwake = std::chrono::microseconds(500);
constexpr int kSpinsPerYield = 256;

/// Yields now and then, so that spinning does not starve a thread that shares the core.
bool spin_briefly(FunctionRef<bool()> done) {
  for (int spin = 0; spin < kSpinsPerYield; ++spin) {
    if (done()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
  }
  std::this_thread::yield();
  return false;
}

/// About the most that any core's own cache holds.
constexpr size_t kScratchBytes = size_t{2} << 20;

/// Allocated on first use.
using Scratch = std::unique_ptr<void, decltype(&release_aligned)>;

/// Set while this thread takes the pool's tasks. A destructor here would keep the library loaded.
thread_local Scratch* current_scratch = nullptr;

thread_local bool is_single_threaded = false;

class ThreadPool {
 public:
  explicit ThreadPool(int threads) : threads_(threads) {}

  int threads() const { return threads_; }

  void resize(int threads) {
    while (is_busy_.exchange(true)) std::this_thread::yield();
    is_stopping_ = true;
    wake_workers();
    for (std::thread& worker : workers_) worker.join();
    workers_.clear();
    caller_scratch_.reset();
    is_stopping_ = false;
    threads_ = threads;
    is_busy_ = false;
  }

  /// False, with nothing done, if the pool is in use.
  bool try_run(int count, FunctionRef<void(int)> task) {
    if (is_busy_.exchange(true, std::memory_order_acquire)) return false;
    start_workers();
    task_ = &task;
    denormals_ = current_denormals();
    unfinished_.store(count, std::memory_order_relaxed);
    // The caller keeps task 0, so its share of the data tends to stay in its cache.
    cursor_ = static_cast<uint64_t>(count) << 32 | 1;
    if (sleepers_ > 0) wake_workers();
    current_scratch = &caller_scratch_;
    run_task(0);
    run_unclaimed_tasks();
    current_scratch = nullptr;
    while (!spin_briefly([&] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
    }
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    is_busy_.store(false, std::memory_order_release);
    if (failure) std::rethrow_exception(failure);
    return true;
  }

 private:
  static bool has_task(uint64_t cursor) { return (cursor & UINT32_MAX) < cursor >> 32; }

  void start_workers() {
    try {
      while (static_cast<int>(workers_.size()) + 1 < threads_) {
        workers_.emplace_back([this] { work(); });
      }
    } catch (const std::system_error&) {
      // The system allows no more threads. Those that we have take all the tasks.
      threads_ = static_cast<int>(workers_.size()) + 1;
    }
  }

  void wake_workers() {
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }

  void run_task(int index) {
    try {
      const DenormalMode mode(denormals_);
      (*task_)(index);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
    unfinished_.fetch_sub(1, std::memory_order_release);
  }

  void run_unclaimed_tasks() {
    for (uint64_t cursor = cursor_; has_task(cursor); cursor = cursor_) {
      if (cursor_.compare_exchange_weak(cursor, cursor + 1)) {
        run_task(static_cast<int>(cursor & UINT32_MAX));
      }
    }
  }

  void wait_for_work() {
    const auto is_wanted = [this] { return has_task(cursor_) || is_stopping_; };
    if (spin_briefly(is_wanted)) return;
    const auto deadline = std::chrono::steady_clock::now() + kStayAwake;
    while (std::chrono::steady_clock::now() < deadline) {
      if (spin_briefly(is_wanted)) return;
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, is_wanted);
    --sleepers_;
  }

  void work() {
    // Most tasks want this mode, and then need not change it.
    const DenormalMode mode(Denormals::kFlushed);
    Scratch scratch(nullptr, release_aligned);
    current_scratch = &scratch;
    while (!is_stopping_) {
      run_unclaimed_tasks();
      wait_for_work();
    }
    current_scratch = nullptr;
  }

  /// The number of tasks in the high half and the next unclaimed one in the low half. One word, so
  /// that a late worker cannot claim a task of one job with the count of another.
  std::atomic<uint64_t> cursor_{0};
  const FunctionRef<void(int)>* task_ = nullptr;
  /// Tasks run in their caller's mode, so that it does not matter which thread takes one.
  Denormals denormals_ = Denormals::kKept;
  std::atomic<int> unfinished_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<int> threads_;
  std::atomic<bool> is_stopping_{false};
  std::atomic<bool> is_busy_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr failure_;
  std::vector<std::thread> workers_;
  Scratch caller_scratch_{nullptr, release_aligned};
};

ThreadPool* current_pool = nullptr;

/// Pools are never destroyed: workers may be asleep in one at exit, and after a fork the parent's
/// has threads that do not exist.
bool start_pool() {
  current_pool = new ThreadPool(default_thread_count(CpuLimits::of_this_process()));
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, [] { current_pool = new ThreadPool(1); });
#endif
  return true;
}

/// At load and not on first use, so that a child forked before any work also gets one thread.
[[maybe_unused]] const bool kPoolStarted = start_pool();

}  // namespace

int thread_count() { return is_single_threaded ? 1 : current_pool->threads(); }

SingleThreaded::SingleThreaded() : was_single_(std::exchange(is_single_threaded, true)) {}

SingleThreaded::~SingleThreaded() { is_single_threaded = was_single_; }

void set_thread_count(int count) {
  if (count < 1 || count > kMaxThreads) {
    fail(ErrorKind::kArgument, "The number of threads must be from 1 to ", kMaxThreads, ", not ",
         count, ".");
  }
  current_pool->resize(count);
}

void stop_threads() { current_pool->resize(thread_count()); }

void parallel_tasks(int count, FunctionRef<void(int)> task) {
  if (count > 1 && thread_count() > 1 && current_pool->try_run(count, task)) return;
  for (int index = 0; index < count; ++index) task(index);
}

void* thread_scratch(size_t bytes) {
  if (current_scratch == nullptr || bytes > kScratchBytes) return nullptr;
  if (!*current_scratch) current_scratch->reset(allocate_aligned(kScratchBytes));
  return current_scratch->get();
}

void parallel_for(int64_t count, int64_t grain, FunctionRef<void(int64_t, int64_t)> body) {
  if (count <= 0) return;
  const int64_t pieces = std::min<int64_t>(thread_count(), count / std::max<int64_t>(grain, 1));
  if (pieces <= 1) return body(0, count);
  parallel_tasks(static_cast<int>(pieces),
                 [&](int piece) { body(count * piece / pieces, count * (piece + 1) / pieces); });
}

}  // namespace mx
