#pragma once

#include <cstdint>

#include "base/shape.h"
#include "base/thread_pool.h"

namespace mx::cpu {

/// The least work that repays waking a thread and moving data to its cache, in units of one cheap
/// operation on one float: a few microseconds.
constexpr int64_t kTaskCost = int64_t{1} << 16;

/// Items of equal cost, to be shared among the threads if there is enough work.
class SharedRange {
 public:
  SharedRange() = default;
  SharedRange(int64_t count, int64_t item_cost)
      : count_(count), grain_(ceil_div(kTaskCost, item_cost)) {}

  /// Calls body(begin, end). Small work never touches the pool.
  template <class Body>
  void run(const Body& body) const {
    if (count_ < 2 * grain_) return body(int64_t{0}, count_);
    parallel_for(count_, grain_, body);
  }

 private:
  int64_t count_ = 0;
  int64_t grain_ = 1;
};

}  // namespace mx::cpu
