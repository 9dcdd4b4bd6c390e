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
                                   std::shared_ptr<TrainState> learner, double share)
    : Step(whole), learner_(std::move(learner)) {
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
    if (learner_) {
      part.pass = std::make_unique<TrainingStep>(std::move(network), *learner_, parts_.size());
    } else {
      part.pass = std::make_unique<InferenceStep>(std::move(network), false);
    }
    (is_synchronous ? synchronous_ : queued_).push_back(&part.pass->program());
    parts_.push_back(std::move(part));
  }
  ensure(begin == batch_size(), "the parts make up the batch");
}

void DataParallelStep::run(int64_t padding) {
  for (const Part& part : parts_) {
    const std::vector<Feed>& feeds = part.pass->network().feeds;
    for (size_t i = 0; i < feeds.size(); ++i) feeds[i].array.copy_from(part.rows[i]);
    part.pass->stage(std::clamp<int64_t>(padding - part.rows_after, 0, part.pass->batch_size()));
  }
  if (!learner_) return launch(0);
  learner_->step(parts_.size(), [&](int phase) { launch(phase); });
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

NDArray DataParallelStep::first_output() const {
  std::vector<float> values;
  for (const Part& part : parts_) {
    const std::vector<float> piece = part.pass->first_output().to_vector();
    values.insert(values.end(), piece.begin(), piece.end());
  }
  Shape shape = parts_.front().pass->first_output().shape();
  if (shape.empty()) shape.resize(1);
  shape[0] = 1;
  shape[0] = static_cast<int64_t>(values.size()) / element_count(shape);
  return NDArray::from(values, shape);
}

bool DataParallelStep::has_finite_outputs() const {
  return std::all_of(parts_.begin(), parts_.end(),
                     [](const Part& part) { return part.pass->has_finite_outputs(); });
}

void DataParallelStep::reset_metric() {
  for (const Part& part : parts_) part.pass->reset_metric();
}

Metric::Totals DataParallelStep::metric_totals() const {
  Metric::Totals totals;
  for (const Part& part : parts_) {
    const Metric::Totals own = part.pass->metric_totals();
    totals.count += own.count;
    totals.sum += own.sum;
  }
  return totals;
}

}  // namespace mx
