#include "backend/gpu/kernels/attention.h"

#include <algorithm>
#include <cstring>

#include "backend/gpu/families.h"

namespace mx::gpu {
namespace {

/// Scores held at once (64 MB), unless that leaves fewer than kLeastRows queries in a block.
constexpr int64_t kMaxScores = int64_t{1} << 24;
/// With fewer, products are slow. So many take about as much memory as the keys do.
constexpr int64_t kLeastRows = 64;
/// A causal block stops at its last query's key, so short blocks skip more of the work.
constexpr int64_t kMostRows = 512;

uint32_t bits_of(double number) {
  const auto rounded = static_cast<float>(number);
  uint32_t bits = 0;
  std::memcpy(&bits, &rounded, sizeof bits);
  return bits;
}

/// A dense matrix for each head of each sample, or some rows of each.
struct Stack {
  Operand data;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t matrix_stride = 0;

  Stack part(int64_t first, int64_t count) const {
    return {data.advanced(first * columns), count, columns, matrix_stride};
  }
  Gemm::Strides strides() const { return {columns, matrix_stride}; }
};

/// Batched products around one kernel that masks and takes the softmax, for a block of queries at a
/// time. A batch of products has one stride, so operands are first copied head by head.
class BlockedAttention {
 public:
  BlockedAttention(Plan& plan, const Attention& op)
      : plan_(plan),
        op_(op),
        matrices_(op.batch * op.heads),
        block_rows_(std::min(
            op.queries, std::clamp(kMaxScores / (matrices_ * op.keys), kLeastRows, kMostRows))),
        lengths_(Operand::input(op.lengths_input())),
        key_(split_keys(Operand::input(1), op.key_width)),
        value_(split_keys(Operand::input(2), op.value_width)) {}

  void forward() {
    const Stack query = split_queries(Operand::input(0), op_.key_width);
    const Stack y = allocate(op_.queries, op_.value_width);
    const Operand room = allocate(block_rows_, op_.keys).data;
    for (int64_t first = 0; first < op_.queries; first += block_rows_) {
      const Stack scores = block_at(first, room);
      multiply(query.part(first, scores.rows), false, key_, true, scores);
      KernelText kernel("attention_weights", kernels::kAttentionWeights);
      weigh(kernel.writes("statistics", Operand::output(1)), scores, first);
      multiply(scores, false, value_, false, y.part(first, scores.rows));
    }
    join_heads(y, Operand::output(0));
  }

  void gradient() {
    const Stack incoming = split_queries(Operand::input(5), op_.value_width);
    const Stack query = split_queries_with_gradient(incoming);
    const Stack to_query = allocate(op_.queries, op_.key_width);
    const Stack to_key = allocate_sum(op_.key_width);
    const Stack to_value = allocate_sum(op_.value_width);
    const Operand score_room = allocate(block_rows_, op_.keys).data;
    const Operand gradient_room = allocate(block_rows_, op_.keys).data;
    for (int64_t first = 0; first < op_.queries; first += block_rows_) {
      const Stack scores = block_at(first, score_room);
      const Stack gradients = block_at(first, gradient_room);
      const Stack queries = query.part(first, scores.rows);
      const Stack incoming_rows = incoming.part(first, scores.rows);
      multiply(queries, false, key_, true, scores);
      multiply(incoming_rows, false, value_, true, gradients);
      KernelText kernel("attention_weights_back", kernels::kAttentionWeightsBack);
      weigh(kernel.writes("gradients", gradients.data), scores, first);
      multiply(gradients, false, key_, false, to_query.part(first, scores.rows));
      multiply(gradients, true, queries, false, to_key.part(0, scores.columns), has_blocks());
      multiply(scores, true, incoming_rows, false, to_value.part(0, scores.columns), has_blocks());
    }
    join_heads(to_query, Operand::output(0));
    join_heads(to_key, Operand::output(1));
    join_heads(to_value, Operand::output(2));
  }

 private:
  bool has_blocks() const { return block_rows_ < op_.queries; }
  int64_t size_of(const Stack& stack) const { return matrices_ * stack.matrix_stride; }

  Stack allocate(int64_t rows, int64_t columns) {
    const auto floats = static_cast<size_t>(element_count({matrices_, rows, columns}));
    return {plan_.scratch(floats * sizeof(float)), rows, columns, rows * columns};
  }

  /// For a gradient with a row for each key, which the blocks add to.
  Stack allocate_sum(int64_t width) {
    const Stack sum = allocate(op_.keys, width);
    if (has_blocks()) plan_.zero(sum.data, static_cast<size_t>(size_of(sum)) * sizeof(float));
    return sum;
  }

  Stack block_at(int64_t first_query, Operand room) const {
    const int64_t rows = std::min(block_rows_, op_.queries - first_query);
    const int64_t columns = op_.causal ? first_query + rows : op_.keys;
    return {room, rows, columns, rows * columns};
  }

  /// The sizes are those of `a` and `c`, so `b` may have more rows than are used.
  void multiply(const Stack& a, bool transpose_a, const Stack& b, bool transpose_b, const Stack& c,
                bool accumulates = false) {
    plan_.multiply({matrices_, c.rows, c.columns, transpose_a ? a.rows : a.columns, transpose_a,
                    transpose_b, a.strides(), b.strides(), c.strides(), accumulates},
                   a.data, b.data, c.data);
  }

  static KernelText split_kernel(const char* is_kept) {
    KernelText kernel("split_heads", kernels::kSplitHeads);
    kernel.define("IS_KEPT", is_kept);
    return kernel;
  }

  Stack split_heads(KernelText kernel, Operand from, int64_t steps, int64_t width) {
    const Stack heads = allocate(steps, width);
    kernel.reads("x", from)
        .writes("y", heads.data)
        .integer("count", size_of(heads))
        .divisor("width", width)
        .divisor("steps", steps)
        .divisor("heads", op_.heads);
    plan_.launch_threads(kernel, size_of(heads));
    return heads;
  }

  Stack split_queries(Operand from, int64_t width) {
    return split_heads(split_kernel("1"), from, op_.queries, width);
  }

  Stack split_keys(Operand from, int64_t width) {
    return split_heads(split_kernel("step < lengths[sample]").reads("lengths", lengths_, "int"),
                       from, op_.keys, width);
  }

  Stack split_queries_with_gradient(const Stack& incoming) {
    const Stack flags = allocate(op_.queries, 1);
    KernelText kernel("nonzero_rows", kernels::kNonzeroRows);
    kernel.reads("x", incoming.data)
        .writes("y", flags.data, "int")
        .integer("count", size_of(flags))
        .integer("width", incoming.columns);
    plan_.launch_threads(kernel, size_of(flags));
    return split_heads(split_kernel("flags[row]").reads("flags", flags.data, "int"),
                       Operand::input(0), op_.queries, op_.key_width);
  }

  void join_heads(const Stack& heads, Operand to) {
    const int64_t width = heads.columns;
    const int64_t sample = op_.heads * heads.matrix_stride;
    const Rearrange::Piece piece{{op_.batch, heads.rows, op_.heads, width},
                                 {0, 0, {sample, width, heads.matrix_stride, 1}},
                                 {0, 0, {sample, op_.heads * width, width, 1}}};
    add_copy(plan_, piece, heads.data, to, DType::kFloat32);
  }

  void weigh(KernelText& kernel, const Stack& scores, int64_t first_query) {
    kernel.define("DROPS", op_.dropout > 0 ? "1" : "0");
    if (op_.dropout > 0) {
      add_philox(kernel, Operand::input(op_.lengths_input() + 1), op_.stream);
      kernel.integer("key_groups", op_.key_groups())
          .bits("rate", bits_of(op_.dropout))
          .bits("boost", bits_of(op_.boost()));
    }
    kernel.include(kernels::kScoreFunctions)
        .writes("scores", scores.data)
        .reads("lengths", lengths_, "int")
        .divisor("rows", scores.rows)
        .integer("columns", scores.columns)
        .integer("first_query", first_query)
        .integer("queries", op_.queries)
        .divisor("heads", op_.heads)
        .integer("is_causal", op_.causal)
        .bits("scale", bits_of(op_.scale()))
        .reaches(size_of(scores));
    launch_along(plan_, kernel, {matrices_ * scores.rows, ceil_div(scores.columns, 4), 1});
  }

  Plan& plan_;
  const Attention& op_;
  int64_t matrices_;
  int64_t block_rows_;
  Operand lengths_;
  Stack key_;
  Stack value_;
};

}  // namespace

void add_steps(Plan& plan, const Attention& attention, const KernelSpec& /*spec*/) {
  BlockedAttention blocked(plan, attention);
  if (attention.pass == Attention::Pass::kForward) return blocked.forward();
  blocked.gradient();
}

}  // namespace mx::gpu
