#include "runtime/host_matrix.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/host.h"
#include "base/shape.h"
#include "base/thread_pool.h"
#include "runtime/openblas.h"

namespace mx {

HostMatrix HostMatrix::identity(int rows, int columns) {
  HostMatrix result(rows, columns);
  for (int k = 0; k < columns; ++k) result(k, k) = 1;
  return result;
}

HostMatrix HostMatrix::not_a_number(int rows, int columns) {
  HostMatrix result(rows, columns);
  std::fill(result.values_.begin(), result.values_.end(), std::numeric_limits<double>::quiet_NaN());
  return result;
}

bool HostMatrix::is_finite() const {
  return std::all_of(values_.begin(), values_.end(), [](double x) { return std::isfinite(x); });
}

void HostMatrix::clear_below_diagonal() {
  for (int j = 0; j < columns_; ++j) std::fill_n(&(*this)(j, j) + 1, rows_ - j - 1, 0.0);
}

void run_interruptibly(int64_t count, double cost, FunctionRef<void(int64_t)> body) {
  // Multiplications that repay waking a thread, and those of a thread between two checks.
  constexpr double kTaskCost = 1 << 15;
  constexpr double kRoundCost = 1 << 27;
  if (count == 1) return body(0);
  const int threads = std::min(thread_count(), openblas::max_callers());
  const int64_t round = threads * static_cast<int64_t>(std::max(kRoundCost / cost, 1.0));
  const auto grain = static_cast<int64_t>(std::ceil(kTaskCost / cost));
  for (int64_t first = 0; first < count; first += round) {
    if (first > 0) host::check_interrupt();
    const int64_t size = std::min(round, count - first);
    const int64_t tasks = std::clamp<int64_t>(size / grain, 1, threads);
    parallel_tasks(static_cast<int>(tasks), [&](int task) {
      for (int64_t i = size * task / tasks; i < size * (task + 1) / tasks; ++i) body(first + i);
    });
  }
}

void for_each_block(int begin, int end, double cost, FunctionRef<void(int, int)> body) {
  if (begin >= end) return;
  run_interruptibly(ceil_div(end - begin, kBlockSide), cost * kBlockSide, [&](int64_t block) {
    const int first = begin + static_cast<int>(block) * kBlockSide;
    body(first, std::min(kBlockSide, end - first));
  });
}

}  // namespace mx
