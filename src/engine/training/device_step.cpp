#include "training/device_step.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "executor/picked_labels.h"
#include "graph/lower.h"
#include "ir/tensor.h"

namespace mx {
namespace {

/// A device's recording of a program lasts only as long as the arena. It saves the time of
/// launching kernels, which is little beside the work of filling an arena larger than this.
constexpr size_t kLargestCachedArena = size_t{128} << 20;

Tensor total_loss(const Builder& builder) {
  Tensor total;
  for (const Builder::Loss& loss : builder.losses())
    total = total ? total + loss.mean() : loss.mean();
  return total;
}

/// Zero times a number is NaN unless the number is finite. Separate sums let the loop be
/// vectorised.
bool all_finite(const float* values, int64_t count) {
  constexpr int64_t kLanes = 16;
  std::array<float, kLanes> sums{};
  const int64_t whole = count / kLanes * kLanes;
  for (int64_t i = 0; i < whole; i += kLanes) {
    for (int64_t lane = 0; lane < kLanes; ++lane) sums[lane] += 0 * values[i + lane];
  }
  const auto is_number = [](float x) { return std::isfinite(x); };
  return std::all_of(sums.begin(), sums.end(), is_number) &&
         std::all_of(values + whole, values + count, is_number);
}

}  // namespace

DeviceStep::DeviceStep(Network network) : Step(network.feeds), network_(std::move(network)) {}

void DeviceStep::record_forward(Builder& builder, bool training) {
  builder.computation().precision = network_.precision;
  const Tensors outputs =
      lower(network_.symbol, builder, network_.arguments, network_.auxiliary_states, training);
  for (const Tensor& output : outputs) {
    outputs_.push_back(NDArray::zeros(output.shape(), network_.context, output.dtype()));
    builder.store(outputs_.back(), output);
  }
  if (training || network_.checks_labels) {
    check_picked_labels(network_.symbol, builder, network_.arguments, network_.label);
  }
  builder.begin_label("The metric");
  if (network_.score) {
    metric_ = std::make_shared<Metric>(*network_.score, builder.load(network_.label),
                                       outputs.front(), network_.context);
  } else if (training && !builder.losses().empty()) {
    metric_ = std::make_shared<Metric>(total_loss(builder), network_.context);
  }
}

void DeviceStep::compile(Builder& builder) {
  program_ = std::make_unique<Program>(builder, network_.context, network_.arena);
}

void DeviceStep::stage(int64_t padding) {
  if (metric_) metric_->begin_batch(network_.score ? padding : 0);
  program_->stage();
}

void DeviceStep::queue(int64_t padding) {
  stage(padding);
  program_->launch();
}

bool DeviceStep::has_finite_outputs() const {
  return std::all_of(outputs_.begin(), outputs_.end(), is_finite);
}

std::vector<std::shared_ptr<Metric>> DeviceStep::metrics() const {
  if (!metric_) return {};
  return {metric_};
}

bool DeviceStep::keeps_arena() const { return program_->arena_bytes() <= kLargestCachedArena; }

void DeviceStep::suspend() {
  if (!network_.arena && !keeps_arena()) program_->release_arena();
}

size_t DeviceStep::held_bytes() const {
  size_t bytes = Step::held_bytes() + network_.own_bytes + program_->packed_bytes();
  for (const NDArray& output : outputs_) bytes += output.bytes();
  return bytes + (!network_.arena && keeps_arena() ? program_->arena_bytes() : 0);
}

bool is_finite(const NDArray& array) {
  if (array.context().type == DeviceType::kCpu && array.dtype() == DType::kFloat32) {
    return all_finite(
        static_cast<const float*>(array.device().host_pointer(array.address_to_read())),
        array.size());
  }
  return all_finite(array.to_vector().data(), array.size());
}

}  // namespace mx
