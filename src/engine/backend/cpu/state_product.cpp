#include "backend/cpu/state_product.h"

#include "base/thread_pool.h"

namespace mx::cpu {
namespace {

/// Every tile of rows reads this much of a panel again, so it should stay near the core.
constexpr int64_t kBlockDepth = 256;

/// Sharing out only the batch saves a barrier at each step, but every task then reads all the
/// weights. That pays if they about fit a core's cache, and each read serves enough sequences.
constexpr int64_t kCachedFloats = int64_t{1} << 18;
constexpr int64_t kMinSequences = 16;

/// The rows for one of `parts` products to fetch. Each block has an equal number of them.
Block share_of_blocks(std::initializer_list<Block> blocks, int64_t parts, int64_t part) {
  const auto count = static_cast<int64_t>(blocks.size());
  const int64_t each = count == 0 ? 0 : parts / count;
  if (part >= each * count) return {};
  const Block& block = blocks.begin()[part / each];
  const Span rows = share_of(block.rows, each, part % each);
  return {block.data + rows.begin * block.stride, block.stride, rows.size(), block.columns};
}

}  // namespace

StateProduct::StateProduct(int64_t batch, int64_t hidden, int64_t depth, int64_t count)
    : routines_(product_routines()),
      batch_(batch),
      hidden_(hidden),
      depth_(depth),
      count_(count),
      pitch_(round_up(hidden, routines_.lanes)),
      a_rows_(strided_offsets(batch, depth)),
      a_columns_(strided_offsets(depth, 1)),
      c_rows_(strided_offsets(batch, count * hidden)) {
  const ProductShape shape{batch, hidden, depth};
  const Multiplier multiplier(shape);
  const int threads = multiplier.useful_threads(shape, count);
  const bool shares_batch = packed_floats() <= kCachedFloats && batch >= kMinSequences * threads;
  grid_ = shares_batch ? TaskGrid{threads, 1} : multiplier.divide(shape, threads);
}

template <class Visit>
void StateProduct::for_each_panel(Span units, const Visit& visit) const {
  for (int64_t matrix = 0; matrix < count_; ++matrix) {
    for (int64_t unit = units.begin; unit < units.end; unit += routines_.panel_width) {
      visit(matrix * hidden_ + unit, units.piece(unit, routines_.panel_width).size(),
            (matrix * pitch_ + unit) * depth_);
    }
  }
}

void StateProduct::pack(const DenseMatrix& weights, float* packed) const {
  parallel_tasks(grid_.tasks(), [&](int part) {
    // Panels start where they do in multiply(). The tasks that share them take turns.
    const Span units =
        share_of(hidden_, grid_.column_parts, part % grid_.column_parts, routines_.lanes);
    int turn = 0;
    for_each_panel(units, [&](int64_t column, int64_t width, int64_t offset) {
      if (turn++ % grid_.row_parts != part / grid_.column_parts) return;
      const float* from = weights.from(0, column).data;
      const int64_t pitch = round_up(width, routines_.lanes);
      if (weights.transposed) {
        routines_.pack_transposed({from, weights.stride, packed + offset, pitch, width, depth_});
      } else {
        routines_.pack({from, weights.stride, packed + offset, pitch, depth_, width});
      }
    });
  });
}

void StateProduct::run_steps(int64_t steps, FunctionRef<void(int64_t, Span, Span)> task) const {
  // Tasks that have all the units of their sequences never wait for each other.
  const int64_t stretch = grid_.column_parts == 1 ? steps : 1;
  for (int64_t first = 0; first < steps; first += stretch) {
    parallel_tasks(grid_.tasks(), [&](int part) {
      const Span sequences = share_of(batch_, grid_.row_parts, part / grid_.column_parts);
      const Span units =
          share_of(hidden_, grid_.column_parts, part % grid_.column_parts, routines_.lanes);
      for (int64_t step = first; step < first + stretch; ++step) task(step, sequences, units);
    });
  }
}

void StateProduct::multiply(const float* a, const float* packed, const Destination& c,
                            Span sequences, Span units,
                            std::initializer_list<Block> upcoming) const {
  const int64_t block = block_size(depth_, kBlockDepth);
  const int64_t products =
      count_ * ceil_div(units.size(), routines_.panel_width) * ceil_div(depth_, block);
  int64_t product = 0;
  for_each_panel(units, [&](int64_t column, int64_t width, int64_t offset) {
    PanelProduct panel;
    panel.m = sequences.size();
    panel.n = width;
    panel.has_adjacent_columns = true;
    panel.c = {c.data + column, &c_rows_[sequences.begin], c.bias ? c.bias + column : nullptr,
               c.accumulate};
    for (int64_t done = 0; done < depth_; done += block) {
      panel.a = {a, &a_rows_[sequences.begin], &a_columns_[done]};
      panel.b = packed + offset + done * round_up(width, routines_.lanes);
      panel.k = std::min(block, depth_ - done);
      panel.upcoming = share_of_blocks(upcoming, products, product++);
      routines_.multiply(panel);
      panel.c.bias = nullptr;
      panel.c.accumulate = true;
    }
  });
}

}  // namespace mx::cpu
