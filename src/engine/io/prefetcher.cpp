#include "io/prefetcher.h"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/host.h"
#include "base/thread_pool.h"

namespace mx {

/// The threads of one process, and all that they share.
class Prefetcher::Crew {
 public:
  Crew(const Plan& plan, int64_t first_batch)
      : plan_(plan),
        progress_(plan.depth),
        wanted_(first_batch),
        next_(first_batch * plan.batch_size) {
    const int64_t threads =
        thread_count() > 1 ? std::min<int64_t>(plan.threads, thread_count()) : 0;
    workers_.reserve(threads);
    try {
      for (int64_t i = 0; i < threads; ++i) workers_.emplace_back([this] { work(); });
    } catch (const std::system_error&) {
      // The system allows no more threads. The caller of wait_for() does what the others leave.
    }
  }

  ~Crew() {
    std::unique_lock lock(mutex_);
    next_ = end();
    lock.unlock();
    has_room_.notify_all();
    for (std::thread& worker : workers_) worker.join();
  }

  bool is_of_this_process() const { return process_ == getpid(); }

  std::exception_ptr wait_for(int64_t batch) {
    std::unique_lock lock(mutex_);
    wanted_ = batch;
    has_room_.notify_all();
    while (next_ < (batch + 1) * plan_.batch_size) {
      fill_next(lock);
      lock.unlock();
      host::check_interrupt();
      lock.lock();
    }
    Progress& progress = progress_[batch % plan_.depth];
    is_full_.wait(lock, [&] { return progress.filled == plan_.batch_size; });
    return std::exchange(progress, {}).failure;
  }

 private:
  struct Progress {
    int64_t filled = 0;
    int64_t failed_row = 0;
    std::exception_ptr failure;
  };

  int64_t end() const { return plan_.batches * plan_.batch_size; }

  void work() {
    std::unique_lock lock(mutex_);
    while (next_ < end()) {
      if (next_ < (wanted_ + plan_.depth) * plan_.batch_size) {
        fill_next(lock);
      } else {
        has_room_.wait(lock);
      }
    }
  }

  void fill_next(std::unique_lock<std::mutex>& lock) {
    const int64_t batch = next_ / plan_.batch_size;
    const int64_t row = next_++ % plan_.batch_size;
    lock.unlock();
    std::exception_ptr failure;
    try {
      plan_.fill(batch, row);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    Progress& progress = progress_[batch % plan_.depth];
    if (failure && (!progress.failure || row < progress.failed_row)) {
      progress.failure = failure;
      progress.failed_row = row;
    }
    if (++progress.filled == plan_.batch_size) is_full_.notify_one();
  }

  const Plan& plan_;
  const int64_t process_ = getpid();
  std::mutex mutex_;
  std::condition_variable has_room_;
  std::condition_variable is_full_;
  std::vector<Progress> progress_;
  /// The batch that is in use, or awaited.
  int64_t wanted_;
  /// The first row of the epoch that no thread has taken.
  int64_t next_;
  std::vector<std::thread> workers_;
};

Prefetcher::Prefetcher(Plan plan) : plan_(std::move(plan)) {}

Prefetcher::~Prefetcher() { abandon_if_forked(); }

std::exception_ptr Prefetcher::wait_for(int64_t batch) {
  abandon_if_forked();
  if (!crew_) crew_ = std::make_unique<Crew>(plan_, batch);
  return crew_->wait_for(batch);
}

/// A child has none of the parent's threads, and one of them may have held the lock. Their state
/// can be neither used nor destroyed.
void Prefetcher::abandon_if_forked() {
  if (!crew_ || crew_->is_of_this_process()) return;
  [[maybe_unused]] const Crew* leaked = crew_.release();
}

}  // namespace mx
