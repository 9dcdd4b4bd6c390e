#pragma once

#include <memory>
#include <vector>

#include "graph/program.h"

namespace mx {

/// A gradient for each weight, as views of one array, so that they travel in one transfer.
struct Gradients {
  Gradients() = default;
  Gradients(const std::vector<NDArray>& weights, Context context);

  void store(Builder& builder, const Tensors& values) const;

  NDArray all;
  std::vector<NDArray> views;
};

/// Adds up the gradients of several replicas on one device, the hub, always in the same order.
class GradientSum {
 public:
  GradientSum(const std::vector<NDArray>& weights, const std::vector<Context>& contexts,
              Context hub);

  /// Where a replica leaves its gradients.
  const Gradients& part(size_t replica) const { return parts_.at(replica); }
  const Gradients& total() const { return total_; }

  /// Sums the first `count` parts into total(), and gives that as one array. It waits for the
  /// parts on other devices.
  const NDArray& add_up(size_t count);

 private:
  std::vector<Gradients> parts_;
  /// Each part on the hub: itself, if it lies there.
  std::vector<NDArray> terms_;
  Gradients total_;
  std::unique_ptr<Program> program_;
};

}  // namespace mx
