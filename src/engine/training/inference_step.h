#pragma once

#include <cstdint>
#include <vector>

#include "training/device_step.h"

namespace mx {

/// A forward pass as at prediction time, with the network's metric if it has one.
class InferenceStep final : public DeviceStep {
 public:
  /// A parameter that the network reads from an array of its own, and not from the model's.
  struct Copy {
    NDArray from;
    NDArray to;
  };

  /// The `copies` are up to date, and resume() brings them up to date again.
  explicit InferenceStep(Network bound, const std::vector<Copy>& copies = {});

  /// Whether it samples even at prediction time.
  bool is_random() const { return is_random_; }

  void resume() override;

 private:
  struct WatchedCopy {
    Copy arrays;
    /// The write count of `from` at the last copy.
    uint64_t writes = 0;
    /// Operators may write to those.
    bool is_auxiliary = false;
  };

  std::vector<WatchedCopy> copies_;
  bool is_random_ = false;
};

}  // namespace mx
