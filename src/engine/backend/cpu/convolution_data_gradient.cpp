#include <algorithm>

#include "backend/cpu/convolution.h"
#include "backend/cpu/kernels.h"
#include "base/thread_pool.h"

// There are two ways. Each input pixel can gather from the outputs around it, which is a forward
// convolution and keeps its sums in registers. Or each output pixel can scatter to its window,
// which serves any stride, and is faster where gathering would mostly multiply padding or leave
// lanes idle.

namespace mx::cpu {
namespace {

/// Adding a vector of sums to memory takes as long as this many multiplications.
constexpr int64_t kScatterCost = 12;

/// The taps whose inputs are adjacent in memory, and so scatter as one row.
int64_t taps_in_a_run(const Convolution& op) {
  return op.groups == 1 && op.window.dilate[2] == 1 ? op.window.kernel[2] : 1;
}

/// Reorders rows so that any eight in succession are `distance` apart. A load from memory that was
/// only just stored to, at another alignment, stalls until the store is done.
void interleave(const int64_t* rows, int64_t count, int64_t distance, int64_t* to) {
  for (int64_t block = 0; block < count; block += 8 * distance) {
    const int64_t end = std::min(count, block + 8 * distance);
    for (int64_t first = block; first < std::min(end, block + distance); ++first) {
      for (int64_t i = first; i < end; i += distance) *to++ = rows[i];
    }
  }
}

/// [windows, outputs] times [outputs, a run of taps * inputs], for each run.
class ScatteredGradient final : public Kernel {
 public:
  explicit ScatteredGradient(const Convolution& op)
      : op_(op),
        filters_(op),
        images_(op.window, op.in_channels),
        windows_(volume(op.window.output)),
        run_(taps_in_a_run(op)),
        shape_{op.window.batch * windows_, run_ * filters_.inputs, op.out_channels / op.groups},
        multiplier_(shape_),
        taps_(images_.tap_offsets()),
        channels_(strided_offsets(shape_.k, 1)) {
    const int64_t at_once = images_.windows_at_once(op.out_channels);
    // Windows overlap, so a task takes whole images.
    const int threads = multiplier_.useful_threads(shape_, filters_.groups * filters_.taps / run_);
    tasks_ = static_cast<int>(std::min<int64_t>(threads, op.window.batch));
    images_at_once_ =
        block_size(ceil_div(op.window.batch, tasks_), std::max<int64_t>(1, at_once / windows_));
    step_ = block_size(images_at_once_ * windows_, at_once);
    distance_ = ceil_div(round_up(shape_.n, multiplier_.routines().lanes),
                         op.window.stride[2] * op.in_channels);
    gradient_rows_ = strided_offsets(step_, op.out_channels);
    scratch_.add<char>(static_cast<int64_t>(multiplier_.scratch_bytes()));
    tables_at_ = scratch_.add<int64_t>(3 * step_);
    if (images_.has_padding()) {
      padded_at_ = scratch_.add<float>(images_at_once_ * images_.image_floats());
    }
  }

  size_t workspace_bytes() const override { return tasks_ * scratch_.bytes(); }

  void run(const KernelArgs& args) override {
    multiplier_.run_tasks(tasks_, [&](int task) {
      const Span batch = share_of(op_.window.batch, tasks_, task);
      for (int64_t first = batch.begin; first < batch.end; first += images_at_once_) {
        compute(args, first, std::min(images_at_once_, batch.end - first),
                scratch_.of_task(args.workspace, task));
      }
    });
  }

 private:
  void compute(const KernelArgs& args, int64_t image, int64_t count, Address scratch) const {
    float* result = pointer(args.outputs[0]) + image * volume(op_.window.input) * op_.in_channels;
    float* sums = images_.has_padding() ? pointer(scratch + padded_at_) : result;
    std::fill_n(sums, count * images_.image_floats(), 0.0f);
    const Span windows{0, count * windows_};
    const float* gradient = pointer(args.inputs[0]) + image * windows_ * op_.out_channels;
    const float* end = pointer(args.inputs[0]) + shape_.m * op_.out_channels;
    for (int64_t first = 0; first < windows.end; first += step_) {
      const Span now = windows.piece(first, step_);
      const float* next = gradient + now.size() * op_.out_channels;
      Lookahead lookahead{{{next, next + std::min<int64_t>(step_ * op_.out_channels, end - next)}}};
      scatter(gradient, pointer(args.inputs[1]), now, sums, scratch, lookahead);
      gradient = next;
    }
    if (images_.has_padding()) images_.crop(sums, count, result);
  }

  void scatter(const float* gradient, const float* weights, Span windows, float* sums,
               Address scratch, Lookahead& lookahead) const {
    int64_t* starts = pointer<int64_t>(scratch + tables_at_);
    int64_t* from_rows = starts + step_;
    int64_t* to_rows = from_rows + step_;
    sums += images_.locate(windows, starts);
    interleave(gradient_rows_.data(), windows.size(), distance_, from_rows);
    interleave(starts, windows.size(), distance_, to_rows);
    Product product;
    product.shape = {windows.size(), shape_.n, shape_.k};
    product.c.rows = to_rows;
    product.c.accumulate = true;
    product.lookahead = &lookahead;
    for (int64_t group = 0; group < filters_.groups; ++group) {
      product.a = {gradient + group * filters_.outputs, from_rows, channels_.data()};
      for (int64_t tap = 0; tap < filters_.taps; tap += run_) {
        product.b = {weights + group * filters_.group_floats() + tap * filters_.inputs,
                     filters_.filter_floats(), false};
        product.c.data = sums + taps_[tap] + group * filters_.inputs;
        multiplier_.multiply(product, pointer(scratch));
      }
    }
  }

  Convolution op_;
  Filters filters_;
  PaddedImages images_;
  /// In one image.
  int64_t windows_;
  int64_t run_;
  ProductShape shape_;
  Multiplier multiplier_;
  std::vector<int64_t> taps_;
  std::vector<int64_t> channels_;
  std::vector<int64_t> gradient_rows_;
  int tasks_ = 1;
  int64_t images_at_once_ = 1;
  int64_t step_ = 0;
  /// From a window to the next whose run shares no vector with its own.
  int64_t distance_ = 1;
  /// Of one task. The multiplier's comes first.
  ScratchLayout scratch_;
  size_t tables_at_ = 0;
  size_t padded_at_ = 0;
};

/// Gives another kernel the weights with each filter turned to [taps, inputs].
class WithInputsLast final : public Kernel {
 public:
  WithInputsLast(const Filters& filters, std::unique_ptr<Kernel> kernel)
      : filters_(filters), kernel_(std::move(kernel)) {
    scratch_.add<float>(filters.groups * filters.group_floats());
  }

  size_t workspace_bytes() const override { return scratch_.bytes() + kernel_->workspace_bytes(); }

  void run(const KernelArgs& args) override {
    const int64_t size = filters_.filter_floats();
    parallel_for(filters_.groups * filters_.outputs, ceil_div(1 << 16, size),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t i = begin * size; i < end * size; i += size) {
                     routines_.transpose({pointer(args.inputs[1]) + i, filters_.taps,
                                          pointer(args.workspace) + i, filters_.inputs,
                                          filters_.inputs, filters_.taps});
                   }
                 });
    const Address inputs[] = {args.inputs[0], args.workspace};
    kernel_->run({inputs, args.outputs, args.workspace + scratch_.bytes()});
  }

 private:
  const ProductRoutines& routines_ = product_routines();
  Filters filters_;
  std::unique_ptr<Kernel> kernel_;
  ScratchLayout scratch_;
};

/// The forward convolution that gathers the gradient, given strides of 1.
Convolution reversed(const Convolution& op) {
  Convolution result = op;
  std::swap(result.in_channels, result.out_channels);
  Window& window = result.window;
  std::swap(window.input, window.output);
  for (int axis = 0; axis < 3; ++axis) {
    window.pad[axis] = (window.kernel[axis] - 1) * window.dilate[axis] - window.pad[axis];
  }
  return result;
}

bool gathers(const Convolution& op) {
  const Window::Extents pad = reversed(op).window.pad;
  const bool is_strided = op.window.stride != Window::Extents{1, 1, 1};
  if (is_strided || *std::min_element(pad.begin(), pad.end()) < 0) return false;
  const int64_t step = product_routines().column_step;
  const int64_t inputs = op.in_channels / op.groups;
  const int64_t outputs = op.out_channels / op.groups;
  const int64_t run = taps_in_a_run(op);
  const auto cost = [](const Window::Extents& pixels, int64_t work) {
    return static_cast<double>(volume(pixels)) * static_cast<double>(work);
  };
  return cost(op.window.input, run * round_up(inputs, step) * outputs) <=
         cost(op.window.output, round_up(run * inputs, step) * (outputs + kScatterCost));
}

}  // namespace

std::unique_ptr<Kernel> make_data_gradient(const Convolution& op) {
  std::unique_ptr<Kernel> kernel = gathers(op)
                                       ? make_forward_convolution(reversed(op), Weights::kBackward)
                                       : std::make_unique<ScatteredGradient>(op);
  const Filters filters(op);
  if (filters.inputs == 1 || filters.taps == 1) return kernel;
  return std::make_unique<WithInputsLast>(filters, std::move(kernel));
}

}  // namespace mx::cpu
