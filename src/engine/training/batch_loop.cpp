#include "training/batch_loop.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.h"
#include "base/host.h"
#include "runtime/deferred_check.h"

namespace mx {

BatchLoop::BatchLoop(std::shared_ptr<TrainState> state, size_t collected)
    : state_(std::move(state)), collected_(collected) {}

bool BatchLoop::select(ProgramKey key) {
  // Taken first, so that putting the other back cannot push it out.
  std::unique_ptr<Step> found = program_cache::take_as<Step>(key);
  put_back();
  key_ = std::move(key);
  if (!found) return false;
  found->resume();
  adopt(std::move(found));
  return true;
}

void BatchLoop::adopt(std::unique_ptr<Step> step) {
  step_ = std::move(step);
  has_metrics_of_step_ = false;
}

void BatchLoop::put_back() {
  if (!step_ || !key_) return;
  step_->suspend();
  program_cache::put(*key_, std::move(step_));
}

Step& BatchLoop::step() const {
  ensure(step_ != nullptr, "a loop has a step");
  return *step_;
}

BatchLoop::Progress BatchLoop::run(int64_t padding, const Limits& limits) {
  // Asking the host can cost as much as a small network's step, and reading the clock does not.
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterruptPeriod{20};
  const Clock::time_point start = Clock::now();
  Clock::time_point next_check = start;
  Step& current = step();
  start_metrics();
  for (int64_t count = 1;; ++count) {
    if (!limits.rates.empty()) state_->set_learning_rate(limits.rates[count - 1]);
    current.run(padding);
    collect();
    if (!limits.batches || count == static_cast<int64_t>(limits.rates.size()))
      return {count, false};
    if (const Clock::time_point now = Clock::now(); now >= next_check) {
      host::check_interrupt();
      report_deferred_checks(false);
      if (std::chrono::duration<double>(now - start).count() >= limits.seconds)
        return {count, false};
      next_check = now + kInterruptPeriod;
    }
    if (!limits.batches->next()) return {count, true};
    current.load(*limits.batches);
    padding = limits.batches->padding();
  }
}

void BatchLoop::run_without_batch(const Limits& limits) {
  if (!state_) return;
  if (!limits.rates.empty()) state_->set_learning_rate(limits.rates.front());
  state_->step(0, [](int /*phase*/) {});
}

void BatchLoop::start_metrics() {
  if (std::exchange(has_metrics_of_step_, true)) return;
  for (const std::shared_ptr<Metric>& metric : step_->metrics()) {
    if (std::find(metrics_.begin(), metrics_.end(), metric) != metrics_.end()) continue;
    metric->reset();
    metrics_.push_back(metric);
  }
}

void BatchLoop::reset_metric() {
  metrics_.clear();
  has_metrics_of_step_ = false;
}

Metric::Totals BatchLoop::metric_totals() const {
  Metric::Totals totals;
  for (const std::shared_ptr<Metric>& metric : metrics_) {
    const Metric::Totals own = metric->totals();
    totals.count += own.count;
    totals.sum += own.sum;
  }
  return totals;
}

void BatchLoop::collect() {
  for (size_t i = 0; i < collected_.size(); ++i) {
    collected_[i].push_back(step_->without_padding(step_->output(i)).copy_to(Context{}));
  }
}

}  // namespace mx
