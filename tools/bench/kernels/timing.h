#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include "base/function_ref.h"

namespace mx::bench {

/// The median time of `work`, repeated for at least a tenth of a second.
inline double seconds_of(FunctionRef<void()> work) {
  using Clock = std::chrono::steady_clock;
  work();
  std::vector<double> times;
  for (double total = 0; total < 0.1 || times.size() < 5; total += times.back()) {
    const Clock::time_point start = Clock::now();
    work();
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

}  // namespace mx::bench
