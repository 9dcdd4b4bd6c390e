#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include "base/function_ref.h"

namespace mx::bench {

/// The least time of `work`, repeated for a tenth of a second: other tenants of a core only add.
inline double seconds_of(FunctionRef<void()> work) {
  using Clock = std::chrono::steady_clock;
  work();
  std::vector<double> times;
  for (double total = 0; total < 0.1 || times.size() < 5; total += times.back()) {
    const Clock::time_point start = Clock::now();
    work();
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  return *std::min_element(times.begin(), times.end());
}

}  // namespace mx::bench
