#include "training/step.h"

#include <chrono>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/host.h"
#include "runtime/deferred_check.h"

namespace mx {

Step::Step(std::vector<Feed> feeds) : feeds_(std::move(feeds)) {
  ensure(!feeds_.empty(), "a network has an input");
}

void Step::load(DataIterator& batches) const {
  for (const Feed& feed : feeds_) batches.read(feed.field, feed.array);
}

void Step::step(int64_t padding) {
  if (padding < 0 || padding > batch_size()) {
    fail(ErrorKind::kArgument, "The iterator reports ", padding, " rows of padding in a batch of ",
         batch_size(), ".");
  }
  padding_ = padding;
  run(padding);
}

Step::Stretch Step::run_for(DataIterator& batches, double seconds) {
  // Asking the host can cost as much as a small network's step, and reading the clock does not.
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterruptPeriod{20};
  const Clock::time_point start = Clock::now();
  Clock::time_point next_check = start;
  int64_t count = 0;
  while (batches.next()) {
    load(batches);
    step(batches.padding());
    ++count;
    if (const Clock::time_point now = Clock::now(); now >= next_check) {
      host::check_interrupt();
      report_deferred_checks(false);
      if (std::chrono::duration<double>(now - start).count() >= seconds) return {count, false};
      next_check = now + kInterruptPeriod;
    }
  }
  return {count, true};
}

int64_t Step::run_epoch(DataIterator& batches) {
  batches.reset();
  return run_for(batches, std::numeric_limits<double>::infinity()).batches;
}

NDArray Step::without_padding(const NDArray& array) const {
  if (padding_ == 0 || array.shape().empty() || array.shape()[0] % batch_size() != 0) return array;
  Shape shape = array.shape();
  shape[0] = shape[0] / batch_size() * (batch_size() - padding_);
  return shape[0] > 0 ? array.rows(0, shape[0]) : NDArray::empty(shape);
}

}  // namespace mx
