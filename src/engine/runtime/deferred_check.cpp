#include "runtime/deferred_check.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "base/host.h"

namespace mx {
namespace {

struct Pending {
  std::mutex mutex;
  std::vector<std::shared_ptr<DeferredCheck>> checks;
};

/// Never destroyed: at exit a device may be unable to free the flags.
Pending& pending() {
  static auto* const instance = new Pending;
  return *instance;
}

std::shared_ptr<DeferredCheck> take_readable(bool may_wait) {
  const std::lock_guard lock(pending().mutex);
  auto& checks = pending().checks;
  const auto found = std::find_if(checks.rbegin(), checks.rend(), [&](const auto& check) {
    return may_wait || check->flag.device().is_synchronous();
  });
  if (found == checks.rend()) return nullptr;
  std::shared_ptr<DeferredCheck> check = *found;
  checks.erase(std::next(found).base());
  check->is_pending = false;
  return check;
}

}  // namespace

void schedule(const std::shared_ptr<DeferredCheck>& check) {
  // Nothing would ever take it off the list.
  if (!host::takes_warnings()) return;
  const std::lock_guard lock(pending().mutex);
  if (check->is_pending || check->was_reported) return;
  pending().checks.push_back(check);
  check->is_pending = true;
}

void report_deferred_checks(bool may_wait) {
  std::shared_ptr<DeferredCheck> error;
  // After an error all are read, or the same one from another device would stop some later call.
  while (const std::shared_ptr<DeferredCheck> check = take_readable(may_wait || error)) {
    float flag = 0;
    check->flag.read(&flag, DType::kFloat32);
    if (!(flag > 0)) continue;
    if (check->is_error) {
      check->flag.fill_zero();
      error = check;
    } else {
      check->was_reported = true;
      host::warn(check->message);
    }
  }
  if (error) fail(ErrorKind::kArgument, error->message);
}

}  // namespace mx
