// A product in 8 bits. Each column of b is rounded to levels from -127 to 127 when it is packed.
// Each row of a is rounded when it is used, to 256 levels that span its own numbers and zero. So a
// row's result depends on no other row, and what ReLU or GELU gives wastes no levels on a sign.

#include "backend/cpu/quantized_matmul.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <vector>

#include "backend/cpu/kernels.h"
#include "backend/cpu/multiplier.h"
#include "backend/cpu/simd/quantized_routines.h"
#include "base/error.h"
#include "base/thread_pool.h"

namespace mx::cpu {
namespace {

/// Rows are encoded in blocks that stay in the cache while every panel of b passes them.
constexpr int64_t kBlockWords = 32768;
constexpr int64_t kMaxBlockRows = 66;

/// Multiplications that repay handing work to another thread: a few microseconds' worth.
constexpr double kTaskWork = 1 << 20;

/// Fetching a panel of b takes about as long as multiplying this many rows by it.
constexpr int64_t kFetchingRows = 8;

/// Zero for a scale that is NaN, or so small that its numbers count as zeros.
float reciprocal(float scale) { return scale >= std::numeric_limits<float>::min() ? 1 / scale : 0; }

class QuantizedMatMul final : public Kernel {
 public:
  explicit QuantizedMatMul(const MatMul& op)
      : op_(op),
        routines_(quantized_routines()),
        words_(ceil_div(op.k, routines_.codes_per_word)),
        // An odd number of cache lines, so that the rows of a tile do not compete for a set.
        a_stride_(round_up(words_, kLineFloats) | kLineFloats),
        panels_(ceil_div(op.n, routines_.panel_width)),
        block_rows_(round_up(std::clamp<int64_t>(kBlockWords / a_stride_, 1, kMaxBlockRows),
                             routines_.tile_rows)) {
    const double work =
        static_cast<double>(op.m + kFetchingRows) * static_cast<double>(op.n * op.k);
    const int threads = static_cast<int>(std::clamp<double>(work / kTaskWork, 1, thread_count()));
    // Tasks that share rows each encode them, and those that share columns each fetch them.
    const auto duration = [&](const TaskGrid& grid) {
      return (static_cast<double>(ceil_div(panels_, grid.column_parts)) + 0.5) *
             static_cast<double>(ceil_div(op.m, grid.row_parts) + kFetchingRows);
    };
    for (int columns = 1; columns <= std::min<int64_t>(threads, panels_); ++columns) {
      const TaskGrid grid{static_cast<int>(std::min<int64_t>(threads / columns, op.m)), columns};
      if (duration(grid) < duration(grid_)) grid_ = grid;
    }
    const int64_t rows = std::min(block_rows_, op.m);
    scratch_.add<int32_t>(rows * a_stride_);
    scales_at_ = scratch_.add<RowScale>(rows);
  }

  size_t workspace_bytes() const override { return grid_.tasks() * scratch_.bytes(); }
  size_t packed_bytes() const override { return panels_ * panel_bytes(); }

  std::string packed_layout() const override {
    return text("int8 ", op_.k, " ", op_.n, " ", op_.transpose_b, " ", routines_.codes_per_word,
                " ", routines_.panel_width);
  }

  void pack(Address weights, Address packed) override {
    parallel_for(panels_, 1, [&](int64_t begin, int64_t end) {
      for (int64_t panel = begin; panel < end; ++panel) {
        pack_panel(pointer(weights), columns_of(panel), panel_in(packed, panel));
      }
    });
  }

  /// Each task works through its own blocks of rows, and then takes any that others have not begun:
  /// cores differ in speed, by design or because they are shared.
  void run(const KernelArgs& args) override {
    // Here and not in the kernel, which several strips may run at once.
    std::atomic<int64_t> rows_taken[kMaxThreads];
    std::fill_n(rows_taken, grid_.tasks(), 0);
    parallel_tasks(grid_.tasks(), [&](int task) {
      const Address scratch = scratch_.of_task(args.workspace, task);
      for (int i = 0; i < grid_.tasks(); ++i) {
        const int owner = (task + i) % grid_.tasks();
        finish_share(args, owner, rows_taken[owner], scratch);
      }
    });
  }

 private:
  void finish_share(const KernelArgs& args, int owner, std::atomic<int64_t>& rows_taken,
                    Address scratch) const {
    const Span rows = share_of(op_.m, grid_.row_parts, owner / grid_.column_parts);
    const Span panels = share_of(panels_, grid_.column_parts, owner % grid_.column_parts);
    const int64_t step = round_up(block_size(rows.size(), block_rows_), routines_.tile_rows);
    for (;;) {
      const int64_t row = rows.begin + rows_taken.fetch_add(step);
      if (row >= rows.end) return;
      compute(args, rows.piece(row, step), panels, scratch);
    }
  }

  /// Of packed b. Each has a whole panel's width, with zeros past the last column.
  struct Panel {
    float* scales;
    int32_t* sums;
    int32_t* words;
  };

  size_t panel_bytes() const { return (2 + words_) * routines_.panel_width * sizeof(int32_t); }

  Panel panel_in(Address packed, int64_t panel) const {
    const Address start = packed + panel * panel_bytes();
    return {pointer(start), pointer<int32_t>(start) + routines_.panel_width,
            pointer<int32_t>(start) + 2 * routines_.panel_width};
  }

  Span columns_of(int64_t panel) const {
    return Span{0, op_.n}.piece(panel * routines_.panel_width, routines_.panel_width);
  }

  void pack_panel(const float* b, Span columns, const Panel& panel) const {
    const int64_t width = routines_.panel_width;
    std::vector<float> gathered(op_.k);
    std::vector<int32_t> words(a_stride_);
    for (int64_t j = 0; j < width; ++j) {
      const float* column = gathered.data();
      if (j >= columns.size()) {
        std::fill(gathered.begin(), gathered.end(), 0.0f);
      } else if (op_.transpose_b) {
        column = b + (columns.begin + j) * op_.k;
      } else {
        for (int64_t i = 0; i < op_.k; ++i) gathered[i] = b[i * op_.n + columns.begin + j];
      }
      const auto [low, high] = routines_.extremes(column, op_.k);
      panel.scales[j] = std::max(-low, high) / 127;
      panel.sums[j] =
          routines_.encode(column, op_.k, {reciprocal(panel.scales[j]), 127, 0}, words.data());
      for (int64_t i = 0; i < words_; ++i) panel.words[i * width + j] = words[i];
    }
  }

  RowScale encode_row(const float* row, int32_t* words) const {
    const auto [low, high] = routines_.extremes(row, op_.k);
    // The difference itself might overflow.
    const float scale = high / 255 - low / 255;
    const float factor = reciprocal(scale);
    const float levels_below_zero = factor > 0 ? std::rint(-low * factor) : 0;
    const int32_t shift = static_cast<int32_t>(levels_below_zero) + routines_.lowest_code;
    routines_.encode(row, op_.k, {factor, 255 - levels_below_zero, shift}, words);
    return {scale, shift};
  }

  void compute(const KernelArgs& args, Span rows, Span panels, Address scratch) const {
    auto* const words = pointer<int32_t>(scratch);
    auto* const scales = pointer<RowScale>(scratch + scales_at_);
    for (int64_t i = 0; i < rows.size(); ++i) {
      scales[i] =
          encode_row(pointer(args.inputs[0]) + (rows.begin + i) * op_.k, words + i * a_stride_);
    }
    const Epilogue& epilogue = op_.epilogue;
    QuantizedProduct product{words, a_stride_, scales};
    product.activation = epilogue.activation;
    product.y_stride = op_.n;
    product.m = rows.size();
    product.words = words_;
    for (int64_t index = panels.begin; index < panels.end; ++index) {
      const Panel panel = panel_in(args.packed, index);
      const Span columns = columns_of(index);
      const int64_t corner = rows.begin * op_.n + columns.begin;
      product.b = panel.words;
      product.b_scales = panel.scales;
      product.b_sums = panel.sums;
      if (epilogue.bias) product.bias = pointer(args.inputs[2]) + columns.begin;
      if (epilogue.residual)
        product.residual = pointer(args.inputs[epilogue.bias ? 3 : 2]) + corner;
      product.y = pointer(args.outputs[0]) + corner;
      product.n = columns.size();
      routines_.multiply(product);
    }
  }

  MatMul op_;
  const QuantizedRoutines& routines_;
  /// In a row of a, or a column of b.
  int64_t words_;
  int64_t a_stride_;
  int64_t panels_;
  int64_t block_rows_;
  TaskGrid grid_;
  /// Of one task. The words of its rows come first.
  ScratchLayout scratch_;
  size_t scales_at_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_quantized_matmul(const MatMul& op) {
  ensure(op.batch == 1 && !op.transpose_a && op.k <= MatMul::kMaxQuantizedDepth,
         "a quantized product is single, plain and not too deep");
  return std::make_unique<QuantizedMatMul>(op);
}

}  // namespace mx::cpu
