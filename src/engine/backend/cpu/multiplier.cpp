#include "backend/cpu/multiplier.h"

#include <algorithm>
#include <climits>

#include "base/thread_pool.h"
#include "runtime/openblas.h"

namespace mx::cpu {
namespace {

/// Floats in a packed block of b.
constexpr int64_t kPanelFloats = 16384;
constexpr int64_t kMaxPanelDepth = 512;

/// Vector multiplications that repay handing work to another thread: a few microseconds' worth.
constexpr double kTaskWork = 16384;

/// Packing a vector of b takes as long as multiplying this many rows by it.
constexpr int64_t kPackingRows = 6;

/// A larger b is fetched ahead of its packing.
constexpr int64_t kCachedFloats = int64_t{1} << 17;

/// With more rows than this, packing b afresh costs a few percent at most.
constexpr int64_t kMaxRowsToKeep = 1024;

constexpr ProductShape kBlasBlock{256, 512, 512};

// A BLAS may have wider vectors or a matrix unit at its disposal where this build has only the
// baseline. Against the AVX kernels it has nothing to offer that repays its calls and copies.
bool suits_blas(const ProductShape& shape) {
  const auto [smallest, largest] = std::minmax({shape.m, shape.n, shape.k});
  return current_isa() == Isa::kBaseline && smallest >= 16 && largest <= INT_MAX &&
         static_cast<double>(shape.m * shape.n) * static_cast<double>(shape.k) >= 1 << 17 &&
         blas::is_usable();
}

void unfold(const IndexedMatrix& a, int64_t m, int64_t k, float* to) {
  for (int64_t i = 0; i < m; ++i) {
    const float* row = a.data + a.rows[i];
    for (int64_t j = 0; j < k; ++j) *to++ = row[a.columns[j]];
  }
}

Destination from_column(Destination c, int64_t column) {
  c.data += column;
  if (c.bias) c.bias += column;
  return c;
}

}  // namespace

Span share_of(int64_t count, int64_t parts, int64_t part, int64_t step) {
  if (parts == 1) return {0, count};
  const int64_t steps = ceil_div(count, step);
  return {steps * part / parts * step, std::min(count, steps * (part + 1) / parts * step)};
}

std::vector<int64_t> strided_offsets(int64_t count, int64_t stride) {
  std::vector<int64_t> offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * stride;
  return offsets;
}

Address ScratchLayout::of_task(Address workspace, int task) const {
  void* own = thread_scratch(bytes_);
  return own ? Address{own} : workspace + task * bytes_;
}

Multiplier::Multiplier(const ProductShape& bound)
    : routines_(product_routines()),
      prefers_blas_(suits_blas(bound)),
      fetches_b_(bound.n * bound.k > kCachedFloats) {
  const int64_t width = std::min(round_up(bound.n, routines_.lanes), routines_.panel_width);
  int64_t floats = std::min(kPanelFloats, width * std::min(bound.k, kMaxPanelDepth));
  if (prefers_blas_) {
    const int64_t row = std::min(bound.n, kBlasBlock.n) + std::min(bound.k, kBlasBlock.k);
    floats = std::max(floats, std::min(bound.m, kBlasBlock.m) * row);
  }
  scratch_bytes_ = round_up(floats * int64_t{sizeof(float)}, 64);
}

int Multiplier::useful_threads(const ProductShape& shape, int64_t count) const {
  const double work = static_cast<double>(count * ceil_div(shape.n, routines_.lanes)) *
                      static_cast<double>(shape.m + kPackingRows) * static_cast<double>(shape.k);
  return static_cast<int>(std::clamp<double>(work / kTaskWork, 1, thread_count()));
}

TaskGrid Multiplier::divide(const ProductShape& shape, int threads) const {
  const int64_t vectors = ceil_div(shape.n, routines_.lanes);
  // Tasks that share columns each pack them, and those that share rows each fetch them.
  const auto duration = [&](const TaskGrid& grid) {
    return (static_cast<double>(ceil_div(vectors, grid.column_parts)) + 0.25) *
           static_cast<double>(ceil_div(shape.m, grid.row_parts) + kPackingRows);
  };
  TaskGrid best;
  for (int columns = 1; columns <= std::min<int64_t>(threads, vectors); ++columns) {
    const TaskGrid grid{static_cast<int>(std::min<int64_t>(threads / columns, shape.m)), columns};
    if (duration(grid) < duration(best)) best = grid;
  }
  return best;
}

void Multiplier::run_tasks(int count, FunctionRef<void(int)> task) const {
  const auto run = [&] { count == 1 ? task(0) : parallel_tasks(count, task); };
  prefers_blas_&& blas::is_usable() ? openblas::run_single_threaded(run) : run();
}

void Multiplier::multiply(const Product& product, float* scratch) const {
  if (prefers_blas_ && blas::is_usable()) {
    multiply_by_blas(product, scratch);
  } else if (!product.packed_b && suits_dots(product)) {
    const auto [m, n, k] = product.shape;
    routines_.multiply_dots({product.a, product.b.data, product.c, m, n, k}, product.b.stride);
  } else {
    multiply_by_panels(product, scratch);
  }
}

bool Multiplier::repays_keeping(const ProductShape& shape) const {
  // With less than a vector of columns, dot products are faster and read b as it is.
  return !prefers_blas_ && shape.m <= kMaxRowsToKeep && shape.n >= routines_.lanes;
}

void Multiplier::pack(const DenseMatrix& b, int64_t k, int64_t n, float* packed) const {
  for (int64_t column = 0; column < n; column += routines_.panel_width) {
    pack_block(b.from(0, column), k, std::min(routines_.panel_width, n - column),
               packed + packed_offset(k, column));
  }
}

void Multiplier::pack_block(const DenseMatrix& b, int64_t k, int64_t n, float* packed) const {
  const int64_t pitch = round_up(n, routines_.lanes);
  if (b.transposed) {
    routines_.pack_transposed({b.data, b.stride, packed, pitch, n, k});
  } else {
    routines_.pack({b.data, b.stride, packed, pitch, k, n});
  }
}

bool Multiplier::suits_dots(const Product& product) const {
  if (!product.dense_a.data || product.dense_a.transposed || !product.b.transposed) return false;
  const auto [m, n, k] = product.shape;
  // Both count multiplications of one lane. Dot products load more, and end in a sum of lanes.
  const int64_t dots = m * round_up(n, kDotColumns) * (k + 3 * routines_.lanes) * 6 / 5;
  return dots < (m + 2 * kPackingRows) * round_up(n, routines_.column_step) * k;
}

Block Multiplier::block_of(const Product& product, int64_t row, int64_t column,
                           int64_t depth) const {
  const int64_t width = std::min(routines_.panel_width, product.shape.n - column);
  if (width == 0) return {};
  depth = std::min(depth, product.shape.k - row);
  const DenseMatrix b = product.b.from(row, column);
  return b.transposed ? Block{b.data, b.stride, width, depth}
                      : Block{b.data, b.stride, depth, width};
}

void Multiplier::multiply_by_panels(const Product& product, float* scratch) const {
  const auto [m, n, k] = product.shape;
  for (int64_t column = 0; column < n; column += routines_.panel_width) {
    const int64_t width = std::min(routines_.panel_width, n - column);
    const int64_t pitch = round_up(width, routines_.lanes);
    const int64_t limit = std::min(kPanelFloats / pitch, kMaxPanelDepth);
    // Whole vectors, so that only the last block has a ragged edge to transpose.
    const int64_t step = round_up(block_size(k, limit & ~int64_t{15}), 16);
    PanelProduct panel{product.a, scratch, from_column(product.c, column), m, width, 0};
    panel.lookahead = product.lookahead;
    panel.has_adjacent_columns = product.dense_a.data && !product.dense_a.transposed;
    for (int64_t done = 0; done < k; done += step) {
      panel.k = std::min(step, k - done);
      Lookahead next_block;
      if (product.packed_b) {
        // Each block follows the last.
        panel.b = product.packed_b + packed_offset(k, column) + done * pitch;
        next_block.ranges[0] = {panel.b + panel.k * pitch, product.packed_b + packed_offset(k, n)};
        next_block.ranges[0].end =
            std::min(next_block.ranges[0].end, next_block.ranges[0].begin + step * pitch);
        panel.lookahead = &next_block;
      } else {
        pack_block(product.b.from(done, column), panel.k, width, scratch);
        if (fetches_b_) {
          panel.upcoming = done + step < k ? block_of(product, done + step, column, step)
                                           : block_of(product, 0, column + width, step);
        }
      }
      panel.a.columns = product.a.columns + done;
      panel.c.relu = product.c.relu && done + panel.k == k;
      routines_.multiply(panel);
      panel.c.bias = nullptr;
      panel.c.accumulate = true;
    }
  }
}

void Multiplier::multiply_by_blas(const Product& product, float* scratch) const {
  const auto [m, n, k] = product.shape;
  const ProductShape block{block_size(m, kBlasBlock.m), block_size(n, kBlasBlock.n),
                           block_size(k, kBlasBlock.k)};
  float* const sums = scratch;
  float* const unfolded = scratch + block.m * block.n;
  for (int64_t row = 0; row < m; row += block.m) {
    const int64_t height = std::min(block.m, m - row);
    for (int64_t column = 0; column < n; column += block.n) {
      const int64_t width = std::min(block.n, n - column);
      for (int64_t done = 0; done < k; done += block.k) {
        const int64_t depth = std::min(block.k, k - done);
        DenseMatrix a{unfolded, depth, false};
        if (product.dense_a.data) {
          a = product.dense_a.from(row, done);
        } else {
          unfold({product.a.data, product.a.rows + row, product.a.columns + done}, height, depth,
                 unfolded);
        }
        blas::multiply(a, product.b.from(done, column), sums, height, width, depth, done > 0);
      }
      Destination c = from_column(product.c, column);
      c.rows += row;
      routines_.deposit(sums, height, width, c);
    }
  }
}

void Multiplier::activate(Fn fn, float* data, int64_t stride, int64_t m, int64_t n) const {
  if (fn == Fn::identity || fn == Fn::relu) return;
  if (stride == n) return routines_.activate(fn, data, m * n);
  for (int64_t i = 0; i < m; ++i) routines_.activate(fn, data + i * stride, n);
}

}  // namespace mx::cpu
