// Convolutions with one filter for each channel. They do too little arithmetic to repay a padded
// copy, so all the clipping of windows is worked out beforehand, for one image.

#include <algorithm>
#include <numeric>

#include "backend/cpu/convolution.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/sharing.h"
#include "backend/cpu/simd/depthwise_routines.h"

namespace mx::cpu {
namespace {

using Pass = Convolution::Pass;

/// What one position of the target meets along an axis: the first of each, and how many.
struct Reach {
  int64_t source = 0;
  int64_t tap = 0;
  int64_t count = 0;
};

/// The runs of one image. The target is the window's input for a data gradient, and otherwise its
/// output.
class Stencil {
 public:
  Stencil(const Convolution& op, int64_t tap_floats)
      : window_(op.window),
        is_backward_(op.pass == Pass::kDataGradient),
        channels_(op.in_channels),
        tap_floats_(tap_floats) {
    int64_t source_stride = channels_;
    int64_t tap_stride = tap_floats;
    for (int axis = 2; axis >= 0; --axis) {
      // Going back, only the taps that land on a multiple of the stride meet an output.
      const int64_t common = std::gcd(window_.stride[axis], window_.dilate[axis]);
      steps_.source[axis] = source_stride * window_.dilate[axis] / (is_backward_ ? -common : 1);
      steps_.tap[axis] = tap_stride * (is_backward_ ? window_.stride[axis] / common : 1);
      source_stride *= source()[axis];
      tap_stride *= window_.kernel[axis];
    }
    steps_.target_pixel = channels_ * spacing();
    steps_.source_pixel = channels_ * window_.stride[2] / spacing();
    for (int64_t line = 0; line < target()[0] * target()[1]; ++line) add_line(line);
  }

  int64_t run_count() const { return static_cast<int64_t>(runs_.size()); }
  int64_t source_floats() const { return volume(source()) * channels_; }
  int64_t target_floats() const { return volume(target()) * channels_; }

  /// With no operands yet.
  StencilImage image(Span runs) const {
    return {&runs_[runs.begin], runs.size(), channels_, steps_};
  }

 private:
  const Window::Extents& source() const { return is_backward_ ? window_.output : window_.input; }
  const Window::Extents& target() const { return is_backward_ ? window_.input : window_.output; }
  /// Between the target pixels of a run.
  int64_t spacing() const { return is_backward_ ? window_.stride[2] : 1; }

  Reach reach_of(int axis, int64_t position) const {
    const int64_t stride = window_.stride[axis];
    Reach reach;
    for (int64_t tap = 0; tap < window_.kernel[axis]; ++tap) {
      const int64_t shift = tap * window_.dilate[axis] - window_.pad[axis];
      if (is_backward_ && (position - shift) % stride != 0) continue;
      const int64_t met = is_backward_ ? (position - shift) / stride : position * stride + shift;
      if (met >= 0 && met < source()[axis] && reach.count++ == 0) reach = {met, tap, 1};
    }
    return reach;
  }

  void add_line(int64_t line) {
    const Reach d = reach_of(0, line / target()[1]);
    const Reach h = reach_of(1, line % target()[1]);
    const int64_t source_line = (d.source * source()[1] + h.source) * source()[2];
    const int64_t tap_line = (d.tap * window_.kernel[1] + h.tap) * window_.kernel[2];
    for (int64_t first = 0; first < std::min(spacing(), target()[2]); ++first) {
      Reach previous;
      for (int64_t pixel = first; pixel < target()[2]; pixel += spacing()) {
        const Reach w = reach_of(2, pixel);
        if (pixel > first && w.count == previous.count && w.tap == previous.tap) {
          ++runs_.back().pixels;
        } else {
          runs_.push_back({(line * target()[2] + pixel) * channels_,
                           (source_line + w.source) * channels_,
                           (tap_line + w.tap) * tap_floats_,
                           1,
                           {d.count, h.count, w.count}});
        }
        previous = w;
      }
    }
  }

  Window window_;
  bool is_backward_;
  int64_t channels_;
  int64_t tap_floats_;
  StencilSteps steps_;
  std::vector<StencilRun> runs_;
};

/// The workspace holds the weights as [taps, channels], or each task's sums for their gradient.
class DepthwiseConvolution final : public Kernel {
 public:
  explicit DepthwiseConvolution(const Convolution& op)
      : op_(op),
        taps_(volume(op.window.kernel)),
        pitch_(round_up(op.in_channels, routines_.lanes)),
        stencil_(op, pitch_),
        runs_(op.window.batch * stencil_.run_count()) {
    const int64_t cost = op.window.batch * volume(op.window.output) * taps_ * pitch_;
    tasks_ = static_cast<int>(
        std::clamp<int64_t>(cost / kTaskCost, 1, std::min<int64_t>(thread_count(), runs_)));
    layout_.add<float>(taps_ * pitch_);
  }

  size_t workspace_bytes() const override {
    return layout_.bytes() * (op_.pass == Pass::kWeightGradient ? tasks_ : 1);
  }

  void run(const KernelArgs& args) override {
    op_.pass == Pass::kWeightGradient ? compute_filters(args) : compute_images(args);
  }

 private:
  void compute_images(const KernelArgs& args) const {
    float* taps = pointer(args.workspace);
    products_.pack_transposed(
        {pointer(args.inputs[1]), taps_, taps, pitch_, op_.in_channels, taps_});
    const Fn fn = op_.epilogue.activation;
    parallel_tasks(tasks_, [&](int task) {
      for_each_image(task, args.inputs[0], args.outputs[0], [&](StencilImage image) {
        image.taps = taps;
        if (op_.epilogue.bias) image.bias = pointer(args.inputs[2]);
        image.relu = fn == Fn::relu;
        routines_.to_target(image);
        if (fn == Fn::identity || fn == Fn::relu) return;
        for (const StencilRun* run = image.runs; run != image.runs + image.run_count; ++run) {
          products_.activate(fn, image.target + run->target, run->pixels * image.channels);
        }
      });
    });
  }

  void compute_filters(const KernelArgs& args) const {
    const auto sums_of = [&](int task) { return pointer(args.workspace + task * layout_.bytes()); };
    parallel_tasks(tasks_, [&](int task) {
      std::fill_n(sums_of(task), taps_ * pitch_, 0.0f);
      for_each_image(task, args.inputs[1], args.inputs[0], [&](StencilImage image) {
        image.taps = sums_of(task);
        routines_.to_taps(image);
      });
    });
    constexpr int64_t kStart = 0;
    for (int task = 1; task < tasks_; ++task) {
      products_.deposit(sums_of(task), 1, taps_ * pitch_,
                        {sums_of(0), &kStart, nullptr, /*accumulate=*/true});
    }
    products_.transpose(
        {sums_of(0), pitch_, pointer(args.outputs[0]), taps_, taps_, op_.in_channels});
  }

  /// Visits a task's share of the runs.
  void for_each_image(int task, Address source, Address target,
                      FunctionRef<void(StencilImage)> visit) const {
    const Span runs = share_of(runs_, tasks_, task);
    const int64_t count = stencil_.run_count();
    for (int64_t n = runs.begin / count; n * count < runs.end; ++n) {
      StencilImage image = stencil_.image(
          {std::max<int64_t>(runs.begin - n * count, 0), std::min(runs.end - n * count, count)});
      image.source = pointer(source) + n * stencil_.source_floats();
      image.target = pointer(target) + n * stencil_.target_floats();
      visit(image);
    }
  }

  const DepthwiseRoutines& routines_ = depthwise_routines();
  const ProductRoutines& products_ = product_routines();
  Convolution op_;
  int64_t taps_;
  /// The channels, in whole vectors.
  int64_t pitch_;
  Stencil stencil_;
  /// In the whole batch.
  int64_t runs_;
  int tasks_ = 1;
  ScratchLayout layout_;
};

}  // namespace

bool is_depthwise(const Convolution& op) {
  return op.groups > 1 && op.groups == op.in_channels && op.groups == op.out_channels;
}

std::unique_ptr<Kernel> make_depthwise_convolution(const Convolution& op) {
  return std::make_unique<DepthwiseConvolution>(op);
}

}  // namespace mx::cpu
