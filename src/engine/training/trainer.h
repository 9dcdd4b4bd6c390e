#pragma once

#include "training/learner.h"
#include "training/pass.h"

namespace mx {

/// A training step on one device: forward, metric, backward, and what the learner does with the
/// gradients.
class Trainer : public Pass {
 public:
  /// The network holds the learner's weights for this replica among its arguments.
  Trainer(Network bound, Learner& learner, size_t replica = 0);
};

}  // namespace mx
