// Reduce, Moments and CenteredSums.

#include <algorithm>

#include "backend/cpu/kernels.h"
#include "backend/cpu/sharing.h"
#include "backend/cpu/simd/routines.h"
#include "backend/cpu/typed/kernels.h"

namespace mx::cpu {
namespace {

/// The series are grouped in panels. Where those are too few to share, each is also cut into slices
/// along the axis. Shapes alone decide this, so results do not depend on the number of threads.
class ReduceKernel final : public Kernel {
 public:
  ReduceKernel(Reduction reduction, const Axis& axis)
      : reducer_(routines().reducer(reduction)),
        axis_(axis),
        is_weighted_(reduction == Reduction::kCenteredSums),
        has_two_outputs_(is_weighted_ || reduction == Reduction::kMoments) {
    constexpr int64_t kMaxPieces = 64;
    constexpr int64_t kMinSliceLength = 32;
    constexpr int64_t kRowPanelFloats = 4096;
    if (is_rows()) {
      width_ = std::min({axis.outer, Totals::kWidth, ceil_div(kRowPanelFloats, axis.length)});
      panels_ = ceil_div(axis.outer, width_);
    } else {
      width_ = std::min(axis.inner, Totals::kWidth);
      across_ = ceil_div(axis.inner, width_);
      panels_ = axis.outer * across_;
    }
    const int64_t vector_floats = is_rows() ? width_ * round_up(axis.length, kMaxLanes)
                                            : round_up(width_, kMaxLanes) * axis.length;
    const int64_t cost = vector_floats * (has_two_outputs_ ? 3 : 2);
    const int64_t most =
        std::min({kMaxPieces / panels_, cost / kTaskCost, axis.length / kMinSliceLength});
    // A power of two divides evenly among the usual numbers of threads.
    while (2 * slices_ <= most) slices_ *= 2;
    pieces_ = SharedRange(slices_ * panels_, cost / slices_);
  }

  size_t workspace_bytes() const override {
    return slices_ == 1 ? 0 : slices_ * panels_ * sizeof(Totals);
  }

  void run(const KernelArgs& args) override {
    if (slices_ > 1) return run_sliced(args);
    pieces_.run([&](int64_t begin, int64_t end) {
      alignas(64) Totals totals;
      for (int64_t panel = begin; panel < end; ++panel) {
        const Place place = locate(panel);
        reduce(args, place, 0, axis_.length, totals);
        finish(args, place, totals);
      }
    });
  }

 private:
  struct Place {
    int64_t input;
    int64_t output;
    int64_t width;
  };

  bool is_rows() const { return axis_.inner == 1; }

  Place locate(int64_t panel) const {
    if (is_rows()) {
      const int64_t row = panel * width_;
      return {row * axis_.length, row, std::min(width_, axis_.outer - row)};
    }
    const int64_t start = panel / across_ * axis_.inner;
    const int64_t column = panel % across_ * width_;
    return {start * axis_.length + column, start + column, std::min(width_, axis_.inner - column)};
  }

  void reduce(const KernelArgs& args, const Place& place, int64_t begin, int64_t end,
              Totals& totals) const {
    const Panel panel = {pointer(args.inputs[is_weighted_ ? 1 : 0]) + place.input,
                         pointer(args.inputs[0]) + place.input,
                         is_weighted_ ? pointer(args.inputs[2]) + place.output : nullptr,
                         place.width,
                         is_rows() ? axis_.length : axis_.inner,
                         begin,
                         end};
    (is_rows() ? reducer_.rows : reducer_.columns)(panel, totals);
  }

  void finish(const KernelArgs& args, const Place& place, const Totals& totals) const {
    reducer_.finish(totals, place.width, axis_.length, pointer(args.outputs[0]) + place.output,
                    has_two_outputs_ ? pointer(args.outputs[1]) + place.output : nullptr);
  }

  void run_sliced(const KernelArgs& args) const {
    auto* totals = pointer<Totals>(args.workspace);
    // Slice by slice, so that a thread reads the part of the array that it probably wrote.
    pieces_.run([&](int64_t begin, int64_t end) {
      for (int64_t piece = begin; piece < end; ++piece) {
        const int64_t slice = piece / panels_;
        reduce(args, locate(piece % panels_), axis_.length * slice / slices_,
               axis_.length * (slice + 1) / slices_, totals[piece]);
      }
    });
    for (int64_t panel = 0; panel < panels_; ++panel) {
      const Place place = locate(panel);
      for (int64_t slice = 1; slice < slices_; ++slice) {
        reducer_.merge(totals[panel], totals[slice * panels_ + panel], place.width);
      }
      finish(args, place, totals[panel]);
    }
  }

  Reducer reducer_;
  Axis axis_;
  bool is_weighted_;
  bool has_two_outputs_;
  /// The series in a panel, and the panels across `inner`.
  int64_t width_ = 1;
  int64_t across_ = 1;
  int64_t panels_ = 1;
  int64_t slices_ = 1;
  SharedRange pieces_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Reduce& op, const KernelSpec& spec) {
  if (!is_all_float32(spec)) return make_typed_kernel(op, spec);
  static_assert(static_cast<int>(Reduce::Kind::kArgMin) == static_cast<int>(Reduction::kArgMin));
  return std::make_unique<ReduceKernel>(static_cast<Reduction>(op.kind), op.axis);
}

std::unique_ptr<Kernel> make_kernel(const Moments& op, const KernelSpec& /*spec*/) {
  return std::make_unique<ReduceKernel>(Reduction::kMoments, op.axis);
}

std::unique_ptr<Kernel> make_kernel(const CenteredSums& op, const KernelSpec& /*spec*/) {
  return std::make_unique<ReduceKernel>(Reduction::kCenteredSums, op.axis);
}

}  // namespace mx::cpu
