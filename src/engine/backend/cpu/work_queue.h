#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "backend/cpu/multiplier.h"
#include "base/thread_pool.h"

namespace mx::cpu {

/// Pieces of work for some tasks. Each task works through its own share, and then takes any that
/// others have not begun: cores differ in speed, by design or because they are shared.
class WorkQueue {
 public:
  WorkQueue(int64_t pieces, int most_tasks)
      : pieces_(pieces), taken_(std::min<int64_t>(most_tasks, pieces)) {}

  int tasks() const { return static_cast<int>(taken_.size()); }

  /// Calls work(piece, task) once for each piece.
  template <class Work>
  void run(const Work& work) {
    for (Count& count : taken_) count.value = 0;
    parallel_tasks(tasks(), [&](int task) {
      for (int i = 0; i < tasks(); ++i) {
        const int owner = (task + i) % tasks();
        const Span share = share_of(pieces_, tasks(), owner);
        std::atomic<int64_t>& taken = taken_[owner].value;
        for (int64_t done = taken++; done < share.size(); done = taken++) {
          work(share.begin + done, task);
        }
      }
    });
  }

 private:
  /// In a cache line of its own, since its task writes to it all the time.
  struct alignas(64) Count {
    std::atomic<int64_t> value{0};
  };

  int64_t pieces_;
  /// Of each task's share, in the current run.
  std::vector<Count> taken_;
};

}  // namespace mx::cpu
