#pragma once

#include <memory>
#include <vector>

#include "training/device_step.h"
#include "training/train_state.h"

namespace mx {

/// Deals the rows of each batch out to several networks, whose devices work at the same time.
class DataParallelStep final : public Step {
 public:
  /// `whole` has the fields of every part's feeds, in their order, for all their rows together.
  /// Part i trains the state's replica i. With no state, the parts predict. `share` is this
  /// rank's part of the rows that the job steps through together.
  DataParallelStep(const std::vector<Feed>& whole, std::vector<Network> parts,
                   std::shared_ptr<TrainState> state, double share = 1);

  NDArray label() const override {
    return parts_.front().step->label() ? feeds().back().array : NDArray();
  }
  /// The parts' outputs, joined on the CPU.
  NDArray output(size_t index) const override;
  bool has_finite_outputs() const override;
  std::vector<std::shared_ptr<Metric>> metrics() const override;
  size_t held_bytes() const override;

 private:
  struct Part {
    std::unique_ptr<DeviceStep> step;
    /// Its rows of each fed array, and how many rows of the batch come after them.
    std::vector<NDArray> rows;
    int64_t rows_after = 0;
  };

  void queue(int64_t padding) override;
  void launch(int phase);

  std::vector<Part> parts_;
  std::vector<Program*> queued_;
  std::vector<Program*> synchronous_;
  std::shared_ptr<TrainState> state_;
};

}  // namespace mx
