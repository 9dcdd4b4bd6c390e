#pragma once

#include <vector>

#include "executor/pass.h"

namespace mx {

/// A forward pass as at prediction time, with the network's metric if it has one.
class Predictor : public Pass {
 public:
  /// One output of many batches, joined along the first axis. It is kept in pieces so that
  /// growing never copies it.
  struct Collected {
    Shape shape;
    std::vector<std::vector<float>> pieces;
  };

  explicit Predictor(Network bound);

  /// Appends the last step's outputs, without their padding, to collected(). Waits for the device.
  void collect();
  const std::vector<Collected>& collected() const { return collected_; }

 private:
  std::vector<Collected> collected_;
};

}  // namespace mx
