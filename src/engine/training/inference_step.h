#pragma once

#include <vector>

#include "training/device_step.h"

namespace mx {

/// A forward pass as at prediction time, with the network's metric if it has one.
class InferenceStep : public DeviceStep {
 public:
  /// One output of many batches, joined along the first axis. It is kept in pieces so that
  /// growing never copies it.
  struct Collected {
    Shape shape;
    std::vector<std::vector<float>> pieces;
  };

  /// If it `collects`, each step appends its outputs, without their padding, to collected().
  InferenceStep(Network bound, bool collects);

  const std::vector<Collected>& collected() const { return collected_; }
  /// Whether it samples even at prediction time.
  bool is_random() const { return is_random_; }

  /// Forgets the collected outputs and gives up its working memory, until the next step.
  void release_arena();

 private:
  void after_step() override;

  std::vector<Collected> collected_;
  bool is_random_ = false;
};

}  // namespace mx
