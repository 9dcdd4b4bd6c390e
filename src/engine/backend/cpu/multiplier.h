#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "backend/cpu/blas.h"
#include "backend/cpu/simd/product_routines.h"
#include "base/function_ref.h"
#include "base/shape.h"
#include "runtime/device.h"

// What matrix products and convolutions share: each is cut into tasks that need no barrier between
// them, and each task is a series of Products.

namespace mx::cpu {

struct Span {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  /// Up to `count` of the positions from `first` on.
  Span piece(int64_t first, int64_t count) const { return {first, std::min(first + count, end)}; }
};

/// One of `parts` nearly equal pieces of [0, count), which begin at multiples of `step`.
Span share_of(int64_t count, int64_t parts, int64_t part, int64_t step = 1);

/// The size of nearly equal blocks, none above `limit`, that cover `count`.
inline int64_t block_size(int64_t count, int64_t limit) {
  return count <= limit ? count : ceil_div(count, ceil_div(count, limit));
}

/// 0, stride, 2 * stride and so on.
std::vector<int64_t> strided_offsets(int64_t count, int64_t stride);

/// Hands out cache-aligned offsets into scratch memory.
class ScratchLayout {
 public:
  template <class T>
  size_t add(int64_t count) {
    const size_t offset = bytes_;
    bytes_ += static_cast<size_t>(round_up(count * int64_t{sizeof(T)}, 64));
    return offset;
  }
  size_t bytes() const { return bytes_; }

  /// The memory for a running task: its thread's own if possible, since a workspace was last in
  /// another core's cache as likely as not. Otherwise the task's part of `workspace`.
  Address of_task(Address workspace, int task) const;

 private:
  size_t bytes_ = 0;
};

struct ProductShape {
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
};

/// a [m, k] times b [k, n].
struct Product {
  IndexedMatrix a;
  /// The same matrix if it is dense, which saves a BLAS from copying it.
  DenseMatrix dense_a;
  DenseMatrix b;
  Destination c;
  ProductShape shape;
  Lookahead* lookahead = nullptr;
  /// Null, or b as Multiplier::pack() left it.
  const float* packed_b = nullptr;
};

/// Tasks that share the rows and the columns of a product.
struct TaskGrid {
  int row_parts = 1;
  int column_parts = 1;

  int tasks() const { return row_parts * column_parts; }
};

/// Computes products in blocks that suit the caches, by the microkernel or by a BLAS.
class Multiplier {
 public:
  /// `bound` is at least as large as each product, and the full extent of any dense operand.
  explicit Multiplier(const ProductShape& bound);

  const ProductRoutines& routines() const { return routines_; }
  size_t scratch_bytes() const { return scratch_bytes_; }

  /// The threads, at least one, that `count` products of this shape can keep busy.
  int useful_threads(const ProductShape& shape, int64_t count = 1) const;
  TaskGrid divide(const ProductShape& shape, int threads) const;
  Span columns_of(int64_t n, const TaskGrid& grid, int task) const {
    return share_of(n, grid.column_parts, task % grid.column_parts, routines_.lanes);
  }

  /// Like parallel_tasks(), for tasks that call multiply().
  void run_tasks(int count, FunctionRef<void(int)> task) const;

  void multiply(const Product& product, float* scratch) const;

  /// Whether packing b is enough of such a product's time to repay keeping it packed.
  bool repays_keeping(const ProductShape& shape) const;
  /// Where in a packed [k, n] its columns from `column` on start, and for n, its size.
  int64_t packed_offset(int64_t k, int64_t column) const {
    return round_up(column, routines_.lanes) * k;
  }
  /// Lays out b [k, n] for products with just those columns.
  void pack(const DenseMatrix& b, int64_t k, int64_t n, float* packed) const;

  /// Applies an activation to row-major [m, n], unless a Destination has done so. Done apart from
  /// the tiles, the costly functions waste no lanes on a narrow product.
  void activate(Fn fn, float* data, int64_t stride, int64_t m, int64_t n) const;

 private:
  bool suits_dots(const Product& product) const;
  void pack_block(const DenseMatrix& b, int64_t k, int64_t n, float* packed) const;
  /// Up to `depth` rows of a panel of b.
  Block block_of(const Product& product, int64_t row, int64_t column, int64_t depth) const;
  void multiply_by_panels(const Product& product, float* scratch) const;
  void multiply_by_blas(const Product& product, float* scratch) const;

  const ProductRoutines& routines_;
  bool prefers_blas_;
  bool fetches_b_;
  size_t scratch_bytes_;
};

}  // namespace mx::cpu
