#include "training/data_parallel_step.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/thread_pool.h"
#include "training/inference_step.h"
#include "training/part_losses.h"
#include "training/training_step.h"

namespace mx {

DataParallelStep::DataParallelStep(const std::vector<Feed>& whole, std::vector<Network> parts,
                                   std::shared_ptr<TrainState> state, double share)
    : Step(whole), state_(std::move(state)) {
  int64_t begin = 0;
  for (Network& network : parts) {
    const int64_t rows = network.feeds.at(0).array.shape().at(0);
    Part part;
    for (const Feed& feed : whole) part.rows.push_back(feed.array.rows(begin, begin + rows));
    begin += rows;
    part.rows_after = batch_size() - begin;
    const bool is_synchronous = device_for(network.context).is_synchronous();
    network.symbol = weigh_losses(
        network, share * static_cast<double>(rows) / static_cast<double>(batch_size()));
    if (state_) {
      part.step = std::make_unique<TrainingStep>(std::move(network), *state_, parts_.size());
    } else {
      part.step = std::make_unique<InferenceStep>(std::move(network));
    }
    (is_synchronous ? synchronous_ : queued_).push_back(&part.step->program());
    parts_.push_back(std::move(part));
  }
  ensure(begin == batch_size(), "the parts make up the batch");
}

void DataParallelStep::queue(int64_t padding) {
  for (const Part& part : parts_) {
    const std::vector<Feed>& fed = part.step->feeds();
    for (size_t i = 0; i < fed.size(); ++i) fed[i].array.copy_from(part.rows[i]);
    part.step->stage(std::clamp<int64_t>(padding - part.rows_after, 0, part.step->batch_size()));
  }
  if (!state_) return launch(0);
  state_->step(parts_.size(), [&](int phase) { launch(phase); });
}

void DataParallelStep::launch(int phase) {
  for (Program* program : queued_) program->launch(phase);
  // CPU contexts draw on the same threads, and a part that runs beside others gets only one. So a
  // few parts on many cores take turns, each with them all.
  const int count = static_cast<int>(synchronous_.size());
  if (count > 1 && 2 * count > thread_count()) {
    parallel_tasks(count, [&](int part) { synchronous_[part]->launch(phase); });
  } else {
    for (Program* program : synchronous_) program->launch(phase);
  }
}

NDArray DataParallelStep::output(size_t index) const {
  std::vector<float> values;
  for (const Part& part : parts_) {
    const std::vector<float> piece = part.step->output(index).to_vector();
    values.insert(values.end(), piece.begin(), piece.end());
  }
  Shape shape = parts_.front().step->output(index).shape();
  if (shape.empty()) shape.resize(1);
  shape[0] = 1;
  shape[0] = static_cast<int64_t>(values.size()) / element_count(shape);
  return NDArray::from(values, shape);
}

bool DataParallelStep::has_finite_outputs() const {
  return std::all_of(parts_.begin(), parts_.end(),
                     [](const Part& part) { return part.step->has_finite_outputs(); });
}

std::vector<std::shared_ptr<Metric>> DataParallelStep::metrics() const {
  std::vector<std::shared_ptr<Metric>> all;
  for (const Part& part : parts_) {
    for (std::shared_ptr<Metric>& metric : part.step->metrics()) all.push_back(std::move(metric));
  }
  return all;
}

size_t DataParallelStep::held_bytes() const {
  size_t bytes = Step::held_bytes();
  for (const Part& part : parts_) bytes += part.step->held_bytes();
  return bytes;
}

}  // namespace mx
