#include "runtime/watch.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "base/host.h"

namespace mx {
namespace {

struct Pending {
  std::mutex mutex;
  std::vector<std::shared_ptr<Watch>> watches;
};

/// Never destroyed: at exit a device may be unable to free the flags.
Pending& pending() {
  static auto* const instance = new Pending;
  return *instance;
}

std::shared_ptr<Watch> take_readable(bool may_wait) {
  const std::lock_guard lock(pending().mutex);
  auto& watches = pending().watches;
  const auto found = std::find_if(watches.rbegin(), watches.rend(), [&](const auto& watch) {
    return may_wait || watch->flag.device().is_synchronous();
  });
  if (found == watches.rend()) return nullptr;
  std::shared_ptr<Watch> watch = *found;
  watches.erase(std::next(found).base());
  watch->is_pending = false;
  return watch;
}

}  // namespace

void schedule(const std::shared_ptr<Watch>& watch) {
  // Nothing would ever take it off the list.
  if (!host::takes_warnings()) return;
  const std::lock_guard lock(pending().mutex);
  if (watch->is_pending || watch->was_reported) return;
  pending().watches.push_back(watch);
  watch->is_pending = true;
}

void report_watches(bool may_wait) {
  std::shared_ptr<Watch> error;
  // After an error all are read, or the same one from another device would stop some later call.
  while (const std::shared_ptr<Watch> watch = take_readable(may_wait || error)) {
    float flag = 0;
    watch->flag.read(&flag, DType::kFloat32);
    if (!(flag > 0)) continue;
    if (watch->is_error) {
      watch->flag.fill_zero();
      error = watch;
    } else {
      watch->was_reported = true;
      host::warn(watch->message);
    }
  }
  if (error) fail(ErrorKind::kArgument, error->message);
}

}  // namespace mx
