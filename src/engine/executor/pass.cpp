#include "executor/pass.h"

#include <chrono>
#include <utility>

#include "base/error.h"
#include "base/host.h"
#include "graph/lower.h"

namespace mx {

Pass::Pass(Network network) : network_(std::move(network)) {
  ensure(!network_.feeds.empty(), "a network has an input");
}

void Pass::record_forward(Builder& builder, bool training) {
  const Tensors outputs =
      lower(network_.symbol, builder, network_.arguments, network_.auxiliary_states, training);
  for (const Tensor& output : outputs) {
    outputs_.push_back(NDArray::zeros(output.shape(), network_.context, output.dtype()));
    builder.store(outputs_.back(), output);
  }
  if (!network_.score) return;
  builder.begin_label("The metric");
  metric_.emplace(*network_.score, builder.load(network_.label), outputs.front(), network_.context);
}

void Pass::compile(Builder& builder) {
  program_ = std::make_unique<Program>(builder, network_.context);
}

void Pass::load(DataIterator& batches) const {
  for (const Network::Feed& feed : network_.feeds) batches.read(feed.field, feed.array);
}

void Pass::step(int64_t padding) {
  if (padding < 0 || padding > network_.batch_size()) {
    fail(ErrorKind::kArgument, "The iterator reports ", padding, " rows of padding in a batch of ",
         network_.batch_size(), ".");
  }
  padding_ = padding;
  if (metric_) metric_->begin_batch(padding);
  program_->run();
  after_step();
}

int64_t Pass::run_epoch(DataIterator& batches) {
  // Asking the host can cost as much as a small network's step, and reading the clock does not.
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterruptPeriod{20};
  Clock::time_point next_check = Clock::now();
  int64_t count = 0;
  for (batches.reset(); batches.next(); ++count) {
    load(batches);
    step(batches.padding());
    if (const Clock::time_point now = Clock::now(); now >= next_check) {
      host::check_interrupt();
      next_check = now + kInterruptPeriod;
    }
  }
  return count;
}

NDArray Pass::without_padding(const NDArray& array) const {
  const int64_t batch_size = network_.batch_size();
  if (padding_ == 0 || array.shape().empty() || array.shape()[0] % batch_size != 0) return array;
  return array.rows(0, array.shape()[0] / batch_size * (batch_size - padding_));
}

}  // namespace mx
