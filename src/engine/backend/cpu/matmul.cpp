#include <algorithm>

#include "backend/cpu/kernels.h"
#include "backend/cpu/multiplier.h"
#include "backend/cpu/quantized_matmul.h"
#include "backend/cpu/typed/kernels.h"
#include "base/text.h"
#include "base/thread_pool.h"

namespace mx::cpu {
namespace {

// These bound the tables of offsets, and keep the rows being summed in the cache.
constexpr int64_t kMaxRows = 512;
constexpr int64_t kMaxDepth = 4096;

/// Enough for a task to repay packing all of b.
constexpr int64_t kRowsToShare = 48;

// Every panel of columns reads all of a. A large one would fall out of the cache, the more so with
// rows a power of two apart, so it is copied in blocks whose rows are an odd number of lines long.
constexpr int64_t kCopiedDepth = 256;
constexpr int64_t kCopiedPitch = kCopiedDepth + 16;

bool repays_copying_a(const MatMul& op, int64_t columns) {
  // Each step along a transposed operand lands on another line, and often on another page.
  if (op.transpose_a) return columns >= 256 || (columns >= 128 && op.m >= 256 && op.k > 128);
  return columns >= 256 && op.k >= kCopiedDepth && std::min(op.m, kMaxRows) * op.k >= 1 << 17;
}

class MatMulKernel final : public Kernel {
 public:
  MatMulKernel(const MatMul& op, bool may_pack_weights)
      : op_(op),
        multiplier_({op.m, op.n, op.k}),
        keeps_b_(may_pack_weights && op.batch == 1 &&
                 multiplier_.repays_keeping({op.m, op.n, op.k})),
        max_rows_(std::min(op.m, kMaxRows)),
        c_rows_(strided_offsets(max_rows_, op.n)) {
    const ProductShape shape{op.m, op.n, op.k};
    const int threads = multiplier_.useful_threads(shape, op.batch);
    batch_parts_ = static_cast<int>(std::min<int64_t>(threads, op.batch));
    grid_ = multiplier_.divide(shape, threads / batch_parts_);
    // This is a weight gradient, as a rule. The optimizer shares out its rows, and so does the
    // forward product, so split that way they all stay in one core's cache.
    if (op.transpose_a && op.m >= kRowsToShare * grid_.tasks()) grid_ = {grid_.tasks(), 1};
    copies_a_ = repays_copying_a(op, op.n / grid_.column_parts);
    max_depth_ =
        copies_a_ ? round_up(block_size(op.k, kCopiedDepth), 16) : std::min(op.k, kMaxDepth);
    const bool reads_down = op.transpose_a && !copies_a_;
    a_rows_ = strided_offsets(max_rows_, copies_a_ ? kCopiedPitch : reads_down ? 1 : op.k);
    a_columns_ = strided_offsets(max_depth_, reads_down ? op.m : 1);
    scratch_.add<char>(static_cast<int64_t>(multiplier_.scratch_bytes()));
    if (copies_a_) copy_at_ = scratch_.add<float>(max_rows_ * kCopiedPitch);
  }

  size_t workspace_bytes() const override { return tasks() * scratch_.bytes(); }

  size_t packed_bytes() const override {
    return keeps_b_ ? multiplier_.packed_offset(op_.k, op_.n) * sizeof(float) : 0;
  }

  std::string packed_layout() const override {
    return text("float32 ", op_.k, " ", op_.n, " ", op_.transpose_b, " ", grid_.column_parts, " ",
                max_depth_, " ", multiplier_.routines().lanes);
  }

  void pack(Address weights, Address packed) override {
    parallel_tasks(grid_.column_parts, [&](int part) {
      const Span columns = multiplier_.columns_of(op_.n, grid_, part);
      for (int64_t done = 0; done < op_.k; done += max_depth_) {
        multiplier_.pack(b_of(weights, 0).from(done, columns.begin),
                         std::min(max_depth_, op_.k - done), columns.size(),
                         pointer(packed) + packed_offset(done, columns));
      }
    });
  }

  void run(const KernelArgs& args) override {
    multiplier_.run_tasks(tasks(), [&](int task) {
      const Address scratch = scratch_.of_task(args.workspace, task);
      const Span matrices = share_of(op_.batch, batch_parts_, task / grid_.tasks());
      const Span rows = share_of(op_.m, grid_.row_parts, task % grid_.tasks() / grid_.column_parts);
      const Span columns = multiplier_.columns_of(op_.n, grid_, task);
      const int64_t step = block_size(rows.size(), max_rows_);
      for (int64_t matrix = matrices.begin; matrix < matrices.end; ++matrix) {
        for (int64_t row = rows.begin; row < rows.end; row += step) {
          compute(args, matrix, rows.piece(row, step), columns, scratch);
        }
      }
    });
  }

 private:
  int tasks() const { return batch_parts_ * grid_.tasks(); }

  DenseMatrix b_of(Address b, int64_t matrix) const {
    return {pointer(b) + matrix * op_.k * op_.n, op_.transpose_b ? op_.k : op_.n, op_.transpose_b};
  }

  /// A task's columns are together, one run of max_depth_ rows after another.
  int64_t packed_offset(int64_t row, Span columns) const {
    return multiplier_.packed_offset(op_.k, columns.begin) +
           multiplier_.packed_offset(row, columns.size());
  }

  DenseMatrix copied(const DenseMatrix& a, const ProductShape& shape, Address to) const {
    const ProductRoutines& routines = multiplier_.routines();
    if (a.transposed) {
      routines.pack_transposed({a.data, a.stride, pointer(to), kCopiedPitch, shape.k, shape.m});
    } else {
      routines.pack({a.data, a.stride, pointer(to), kCopiedPitch, shape.m, shape.k});
    }
    return {pointer(to), kCopiedPitch, false};
  }

  void compute(const KernelArgs& args, int64_t matrix, Span rows, Span columns,
               Address scratch) const {
    const DenseMatrix a{pointer(args.inputs[0]) + matrix * op_.m * op_.k,
                        op_.transpose_a ? op_.m : op_.k, op_.transpose_a};
    const DenseMatrix b = b_of(args.inputs[1], matrix);
    Product product;
    product.c.data =
        pointer(args.outputs[0]) + (matrix * op_.m + rows.begin) * op_.n + columns.begin;
    product.c.rows = c_rows_.data();
    if (op_.epilogue.bias) product.c.bias = pointer(args.inputs[2]) + columns.begin;
    for (int64_t done = 0; done < op_.k; done += max_depth_) {
      product.shape = {rows.size(), columns.size(), std::min(max_depth_, op_.k - done)};
      product.dense_a = a.from(rows.begin, done);
      if (copies_a_) product.dense_a = copied(product.dense_a, product.shape, scratch + copy_at_);
      product.a = {product.dense_a.data, a_rows_.data(), a_columns_.data()};
      product.b = b.from(done, columns.begin);
      if (keeps_b_) product.packed_b = pointer(args.packed) + packed_offset(done, columns);
      product.c.relu = op_.epilogue.activation == Fn::relu && done + max_depth_ >= op_.k;
      multiplier_.multiply(product, pointer(scratch));
      product.c.bias = nullptr;
      product.c.accumulate = true;
    }
    multiplier_.activate(op_.epilogue.activation, product.c.data, op_.n, rows.size(),
                         columns.size());
  }

  MatMul op_;
  Multiplier multiplier_;
  bool keeps_b_;
  bool copies_a_ = false;
  int64_t max_rows_;
  int64_t max_depth_ = 0;
  std::vector<int64_t> a_rows_;
  std::vector<int64_t> a_columns_;
  std::vector<int64_t> c_rows_;
  int batch_parts_ = 1;
  TaskGrid grid_;
  /// Of one task. The multiplier's comes first.
  ScratchLayout scratch_;
  size_t copy_at_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const MatMul& op, const KernelSpec& spec) {
  if (op.quantized) return make_quantized_matmul(op);
  if (!is_all_float32(spec)) return make_typed_kernel(op, spec);
  return std::make_unique<MatMulKernel>(op, spec.may_pack_weights);
}

}  // namespace mx::cpu
