#include <algorithm>

#include "backend/cpu/convolution.h"
#include "backend/cpu/kernels.h"
#include "base/thread_pool.h"

namespace mx::cpu {
namespace {

/// Fewer windows than this do not repay a set of partial sums.
constexpr int64_t kMinWindows = 128;
/// The floats that all the sets may take, however many threads there are.
constexpr int64_t kMaxPartialSums = 1 << 22;

/// [taps * inputs, windows] times [windows, outputs]. Tasks that share the windows keep partial
/// sums, which are added in a fixed order and then transposed into the weights' layout.
class WeightGradient final : public Kernel {
 public:
  explicit WeightGradient(const Convolution& op)
      : op_(op),
        filters_(op),
        images_(op.window, op.in_channels),
        shape_{filters_.filter_floats(), filters_.outputs,
               op.window.batch * volume(op.window.output)},
        multiplier_(shape_) {
    const int threads = multiplier_.useful_threads(shape_, filters_.groups);
    const int64_t weights = filters_.groups * filters_.group_floats();
    window_parts_ = static_cast<int>(std::min<int64_t>(
        {threads, ceil_div(shape_.k, kMinWindows), ceil_div(kMaxPartialSums, weights)}));
    grid_ = multiplier_.divide(shape_, threads / window_parts_);
    // Inputs vary fastest, so that the rows of a tile share a cache line.
    const std::vector<int64_t> taps = images_.tap_offsets();
    for (int64_t tap = 0; tap < filters_.taps; ++tap) {
      for (int64_t input = 0; input < filters_.inputs; ++input) {
        taps_.push_back(taps[tap] + input);
        sum_rows_.push_back((input * filters_.taps + tap) * filters_.outputs);
      }
    }
    step_ = block_size(ceil_div(shape_.k, window_parts_), images_.windows_at_once(op.out_channels));
    sums_.add<float>(weights);
    scratch_.add<char>(static_cast<int64_t>(multiplier_.scratch_bytes()));
    starts_at_ = scratch_.add<int64_t>(step_);
    padded_at_ = scratch_.add<float>(images_.view_floats(step_));
  }

  size_t workspace_bytes() const override { return scratch_at(window_parts_ * grid_.tasks()); }

  void run(const KernelArgs& args) override {
    multiplier_.run_tasks(window_parts_ * grid_.tasks(), [&](int task) {
      const Span windows = share_of(shape_.k, window_parts_, task / grid_.tasks());
      for (int64_t first = windows.begin; first < windows.end; first += step_) {
        const Span now = windows.piece(first, step_);
        add_windows(args, task, now, windows.piece(now.end, step_), first > windows.begin);
      }
    });
    parallel_for(filters_.groups * shape_.m, ceil_div(1 << 15, shape_.n),
                 [&](int64_t begin, int64_t end) {
                   collect(args, {begin, end});
                 });
  }

 private:
  size_t scratch_at(int task) const {
    return window_parts_ * sums_.bytes() + task * scratch_.bytes();
  }
  float* partial_sums(const KernelArgs& args, int part) const {
    return pointer(args.workspace + part * sums_.bytes());
  }

  void add_windows(const KernelArgs& args, int task, Span windows, Span next,
                   bool accumulate) const {
    const Span rows =
        share_of(shape_.m, grid_.row_parts, task % grid_.tasks() / grid_.column_parts);
    const Span columns = multiplier_.columns_of(shape_.n, grid_, task);
    const Address scratch = scratch_.of_task(args.workspace + scratch_at(0), task);
    int64_t* starts = pointer<int64_t>(scratch + starts_at_);
    images_.locate(windows, starts);
    const float* x = images_.view(pointer(args.inputs[1]), windows, pointer(scratch + padded_at_));
    const DenseMatrix gradient{pointer(args.inputs[0]), op_.out_channels, false};
    float* sums = partial_sums(args, task / grid_.tasks());
    Lookahead lookahead{{{gradient.from(next.begin, 0).data, gradient.from(next.end, 0).data},
                         images_.source_of(pointer(args.inputs[1]), next)}};
    Product product;
    product.lookahead = &lookahead;
    product.shape = {rows.size(), columns.size(), windows.size()};
    product.c.rows = sum_rows_.data() + rows.begin;
    product.c.accumulate = accumulate;
    for (int64_t group = 0; group < filters_.groups; ++group) {
      product.a = {x + group * filters_.inputs, taps_.data() + rows.begin, starts};
      product.b = gradient.from(windows.begin, group * filters_.outputs + columns.begin);
      product.c.data = sums + group * filters_.group_floats() + columns.begin;
      multiplier_.multiply(product, pointer(scratch));
    }
  }

  /// Rows are numbered through all the groups.
  void collect(const KernelArgs& args, Span rows) const {
    const ProductRoutines& routines = multiplier_.routines();
    float* total = partial_sums(args, 0);
    const int64_t offset = rows.begin * shape_.n;
    for (int part = 1; part < window_parts_; ++part) {
      routines.deposit(partial_sums(args, part) + offset, 1, rows.size() * shape_.n,
                       {total, &offset, nullptr, /*accumulate=*/true});
    }
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t group = row / shape_.m;
      const int64_t end = std::min(rows.end, (group + 1) * shape_.m);
      float* to = pointer(args.outputs[0]) + group * filters_.group_floats() + row % shape_.m;
      routines.transpose({total + row * shape_.n, shape_.n, to, shape_.m, end - row, shape_.n});
      row = end;
    }
  }

  Convolution op_;
  Filters filters_;
  PaddedImages images_;
  ProductShape shape_;
  Multiplier multiplier_;
  int window_parts_ = 1;
  TaskGrid grid_;
  int64_t step_ = 0;
  std::vector<int64_t> taps_;
  std::vector<int64_t> sum_rows_;
  /// Of one part of the windows.
  ScratchLayout sums_;
  /// Of one task. The multiplier's comes first.
  ScratchLayout scratch_;
  size_t starts_at_ = 0;
  size_t padded_at_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_weight_gradient(const Convolution& op) {
  return std::make_unique<WeightGradient>(op);
}

}  // namespace mx::cpu
