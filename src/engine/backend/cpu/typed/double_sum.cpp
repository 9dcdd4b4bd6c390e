// Sums of float64. They are compensated, so they are about as accurate as R's sums in long double.

#include <array>

#include "backend/cpu/sharing.h"
#include "backend/cpu/simd/double_routines.h"
#include "backend/cpu/typed/kernels.h"

namespace mx::cpu {
namespace {

/// Neighbouring series are summed together, as a panel. Where panels are too few to share, each is
/// also cut into slices along the axis. Shapes alone decide this, and not the number of threads.
class DoubleSum final : public Kernel {
 public:
  explicit DoubleSum(const Axis& axis)
      : axis_(axis), across_(ceil_div(axis.inner, kWidth)), panels_(axis.outer * across_) {
    constexpr int64_t kMaxPieces = 64;
    constexpr int64_t kMinSliceLength = 128;
    const int64_t cost = 4 * axis.length * std::min(axis.inner, kWidth);
    const int64_t most =
        std::min({kMaxPieces / panels_, cost / kTaskCost, axis.length / kMinSliceLength});
    while (2 * slices_ <= most) slices_ *= 2;
    pieces_ = SharedRange(slices_ * panels_, cost / slices_);
  }

  size_t workspace_bytes() const override {
    return slices_ == 1 ? 0 : slices_ * series() * sizeof(CompensatedSum);
  }

  void run(const KernelArgs& args) override {
    pieces_.run([&](int64_t begin, int64_t end) {
      for (int64_t slice = begin / panels_; slice * panels_ < end; ++slice) {
        sum_panels(args, slice, std::max<int64_t>(begin - slice * panels_, 0),
                   std::min(end - slice * panels_, panels_));
      }
    });
    if (slices_ == 1) return;
    const auto* parts = pointer<CompensatedSum>(args.workspace);
    for (int64_t at = 0; at < series(); ++at) {
      CompensatedSum total{};
      for (int64_t slice = 0; slice < slices_; ++slice) total.add(parts[slice * series() + at]);
      pointer<double>(args.outputs[0])[at] = total.value();
    }
  }

 private:
  static constexpr int64_t kWidth = 1024;

  int64_t series() const { return axis_.outer * axis_.inner; }

  void sum_panels(const KernelArgs& args, int64_t slice, int64_t begin, int64_t end) const {
    const int64_t first = axis_.length * slice / slices_;
    const int64_t length = axis_.length * (slice + 1) / slices_ - first;
    const double* x = pointer<double>(args.inputs[0]) + first * axis_.inner;
    const auto put = [&](int64_t at, const CompensatedSum& total) {
      if (slices_ == 1) {
        pointer<double>(args.outputs[0])[at] = total.value();
      } else {
        pointer<CompensatedSum>(args.workspace)[slice * series() + at] = total;
      }
    };
    if (axis_.inner == 1) {
      for (int64_t at = begin; at < end; ++at)
        put(at, routines_.sum(x + at * axis_.length, length));
      return;
    }
    alignas(64) std::array<double, kWidth> sums;
    alignas(64) std::array<double, kWidth> errors;
    for (int64_t panel = begin; panel < end; ++panel) {
      const int64_t start = panel / across_ * axis_.inner;
      const int64_t column = panel % across_ * kWidth;
      const int64_t width = std::min(kWidth, axis_.inner - column);
      routines_.sum_columns(sums.data(), errors.data(), x + start * axis_.length + column, length,
                            width, axis_.inner);
      for (int64_t j = 0; j < width; ++j) put(start + column + j, {sums[j], errors[j]});
    }
  }

  const DoubleRoutines& routines_ = double_routines();
  Axis axis_;
  /// The panels across `inner`, and in all.
  int64_t across_;
  int64_t panels_;
  int64_t slices_ = 1;
  SharedRange pieces_;
};

}  // namespace

std::unique_ptr<Kernel> make_double_sum(const Axis& axis) {
  return std::make_unique<DoubleSum>(axis);
}

}  // namespace mx::cpu
