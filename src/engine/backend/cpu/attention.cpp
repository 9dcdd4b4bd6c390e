// Attention on tiles of scores that stay in the cache. The forward pass keeps a running softmax for
// each query, and the gradient computes each tile's weights again, so no pass holds more than a
// tile of them (Dao et al., 2022, "FlashAttention").

#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>
#include <vector>

#include "backend/cpu/kernels.h"
#include "backend/cpu/panels.h"
#include "backend/cpu/sharing.h"
#include "backend/cpu/simd/attention_routines.h"

namespace mx::cpu {
namespace {

constexpr float kLowest = -std::numeric_limits<float>::infinity();
constexpr int64_t kTileFloats = kTileKeys * kTileQueries;

/// Every `count`th tile, from `index` on. Under a causal mask later tiles cost more, and taking
/// turns evens that out.
struct Share {
  int64_t index = 0;
  int64_t count = 1;
};

/// The offsets of the rows or columns of a matrix, as the microkernel reads them.
std::vector<int64_t> offsets(int64_t count, int64_t stride) {
  std::vector<int64_t> table(count);
  for (int64_t i = 0; i < count; ++i) table[i] = i * stride;
  return table;
}

/// What is known before any run.
struct Geometry {
  explicit Geometry(const Attention& attention) : op(attention) {}

  Attention op;
  const ProductRoutines& products = product_routines();
  const AttentionRoutines& loops = attention_routines();
  std::vector<int64_t> adjacent = offsets(std::max({kTileKeys, op.key_width, op.value_width}), 1);
  std::vector<int64_t> tile_rows = offsets(kTileKeys, kTileQueries);
  std::vector<int64_t> key_rows = offsets(kTileKeys, round_up(op.key_width, products.lanes));
  std::vector<int64_t> value_rows = offsets(kTileKeys, round_up(op.value_width, products.lanes));
};

/// Hands out a task's scratch memory. Without any, it only counts.
class Scratch {
 public:
  explicit Scratch(float* memory = nullptr) : memory_(memory) {}

  float* take(int64_t floats) {
    float* taken = memory_ == nullptr ? nullptr : memory_ + used_;
    used_ += round_up(floats, kLineFloats);
    return taken;
  }
  int64_t used() const { return used_; }

 private:
  float* memory_;
  int64_t used_ = 0;
};

/// A row for each step of one head, in an operand or in scratch memory.
///
/// An operand's rows are far apart, often by a power of two, so they compete for a few sets of the
/// cache. Products therefore read and write only copies in scratch memory.
struct Steps {
  float* data = nullptr;
  int64_t stride = 0;
  int64_t width = 0;

  float* row(int64_t step) const { return data + step * stride; }
  Steps from(int64_t step) const { return {row(step), stride, width}; }
  Block first(int64_t count) const { return {data, stride, count, width}; }
};

/// What the passes have in common: one head of one sample at a time, and its tiles of scores.
class HeadTask {
 protected:
  HeadTask(const Geometry& geometry, Scratch& scratch)
      : g_(geometry),
        op_(geometry.op),
        keys_(steps(scratch, op_.keys, op_.key_width)),
        scaled_queries_(steps(scratch, kTileQueries, op_.key_width)),
        scores_(scratch.take(kTileFloats)),
        query_columns_(panels(scratch, op_.key_width, kTileQueries)) {}

  Steps steps(Scratch& scratch, int64_t count, int64_t width) const {
    const int64_t stride = round_up(width, g_.products.lanes);
    return {scratch.take(count * stride), stride, width};
  }
  Panels panels(Scratch& scratch, int64_t rows, int64_t columns) const {
    return {g_.products, scratch.take(Panels::floats(rows, columns))};
  }

  void select_head(const KernelArgs& args, int64_t head) {
    head_ = head;
    const int32_t length = pointer<int32_t>(args.inputs[op_.lengths_input()])[head / op_.heads];
    length_ = std::clamp<int64_t>(length, 0, op_.keys);
    copy(in_head(args.inputs[1], op_.keys, op_.key_width), keys_, length_);
    if (op_.dropout == 0) return;
    dropout_ = {op_.dropout, static_cast<float>(op_.boost()), {}, op_.stream};
    std::memcpy(dropout_.key.data(), pointer(args.inputs[op_.lengths_input() + 1]),
                sizeof dropout_.key);
  }

  void select_queries(int64_t first) {
    first_query_ = first;
    queries_ = std::min(kTileQueries, op_.queries - first);
  }

  Steps in_head(Address operand, int64_t count, int64_t width) const {
    const int64_t first = head_ / op_.heads * count * op_.heads + head_ % op_.heads;
    return {pointer(operand) + first * width, op_.heads * width, width};
  }
  /// These three start at the selected queries.
  Steps at_queries(Address operand, int64_t width) const {
    return in_head(operand, op_.queries, width).from(first_query_);
  }
  float* peaks(Address statistics) const {
    return pointer(statistics) + head_ * 2 * op_.queries + first_query_;
  }
  float* sums(Address statistics) const { return peaks(statistics) + op_.queries; }

  /// Past the last key that any of the selected queries sees.
  int64_t end_of_keys() const {
    return op_.causal ? std::min(length_, first_query_ + queries_) : length_;
  }

  /// Into scratch memory, whose rows have room for whole vectors.
  void copy(const Steps& from, const Steps& to, int64_t count) const {
    g_.products.pack({from.data, from.stride, to.data, to.stride, count, from.width});
  }
  /// With a factor for each selected query.
  void scale(const Steps& from, const Steps& to, const float* factors) const {
    g_.loops.scale_rows({from.data, from.stride, to.data, to.stride, queries_, to.width, factors});
  }

  void pack_queries(Address query, const float* factors) {
    scale(at_queries(query, op_.key_width), scaled_queries_, factors);
    query_columns_.pack_transpose_of(scaled_queries_.first(queries_));
  }

  ScoreTile score(int64_t first_key) {
    const int64_t keys = std::min(kTileKeys, end_of_keys() - first_key);
    query_columns_.multiply({keys_.row(first_key), g_.key_rows.data(), g_.adjacent.data()}, keys,
                            op_.key_width, 0, {scores_, g_.tile_rows.data()});
    dropout_.block = static_cast<uint32_t>(
        (head_ * op_.key_groups() + first_key / 4) * op_.queries + first_query_);
    dropout_.group_stride = static_cast<uint32_t>(op_.queries);
    return {scores_, keys, round_up(queries_, g_.products.lanes),
            op_.causal ? first_query_ - first_key : kTileKeys, dropout_};
  }

  /// A tile as a matrix with a row for each key, or for each query.
  IndexedMatrix by_key(const float* tile) const {
    return {tile, g_.tile_rows.data(), g_.adjacent.data()};
  }
  IndexedMatrix by_query(const float* tile) const {
    return {tile, g_.adjacent.data(), g_.tile_rows.data()};
  }

  const Geometry& g_;
  const Attention& op_;
  Steps keys_;
  Steps scaled_queries_;
  int64_t length_ = 0;
  int64_t queries_ = 0;

 private:
  float* scores_;
  Panels query_columns_;
  TileDropout dropout_;
  /// Numbered through the batch.
  int64_t head_ = 0;
  int64_t first_query_ = 0;
};

class ForwardTask : HeadTask {
 public:
  ForwardTask(const Geometry& geometry, Scratch& scratch)
      : HeadTask(geometry, scratch),
        values_(panels(scratch, op_.keys, op_.value_width)),
        totals_(steps(scratch, kTileQueries, op_.value_width)) {}

  /// With few heads, threads share the queries of each.
  static int64_t parts_of_head(const Attention& op, int64_t tasks) {
    return std::min(ceil_div(4 * tasks, op.batch * op.heads), ceil_div(op.queries, kTileQueries));
  }

  void run(const KernelArgs& args, int64_t head, Share share) {
    select_head(args, head);
    values_.pack(in_head(args.inputs[2], op_.keys, op_.value_width).first(length_));
    for (int64_t first = share.index * kTileQueries; first < op_.queries;
         first += share.count * kTileQueries) {
      select_queries(first);
      attend(args);
    }
  }

 private:
  void attend(const KernelArgs& args) {
    const bool has_keys = length_ > 0;
    float factors[kTileQueries];
    std::fill_n(factors, queries_, static_cast<float>(op_.scale()));
    pack_queries(args.inputs[0], factors);
    std::fill_n(softmax_.peak, kTileQueries, kLowest);
    if (!has_keys) std::fill_n(softmax_.peak, kTileQueries, 0.0f);
    std::fill_n(softmax_.sum, kTileQueries, has_keys ? 0.0f : 1.0f);
    for (int64_t key = 0; key < end_of_keys(); key += kTileKeys) {
      const ScoreTile tile = score(key);
      g_.loops.weigh(tile, softmax_);
      if (key > 0) scale(totals_, totals_, softmax_.correction);
      values_.multiply(by_query(tile.scores), queries_, tile.keys, key,
                       {totals_.data, g_.value_rows.data(), nullptr, key > 0});
    }
    for (int64_t i = 0; i < queries_; ++i) factors[i] = has_keys ? 1 / softmax_.sum[i] : 0;
    scale(totals_, at_queries(args.outputs[0], op_.value_width), factors);
    std::copy_n(softmax_.peak, queries_, peaks(args.outputs[1]));
    std::copy_n(softmax_.sum, queries_, sums(args.outputs[1]));
  }

  Panels values_;
  Steps totals_;
  RunningSoftmax softmax_ = {};
};

class GradientTask : HeadTask {
 public:
  GradientTask(const Geometry& geometry, Scratch& scratch)
      : HeadTask(geometry, scratch),
        values_(steps(scratch, op_.keys, op_.value_width)),
        incoming_(steps(scratch, kTileQueries, op_.value_width)),
        results_(steps(scratch, kTileQueries, op_.value_width)),
        to_queries_(steps(scratch, kTileQueries, op_.key_width)),
        to_keys_(steps(scratch, op_.keys, op_.key_width)),
        to_values_(steps(scratch, op_.keys, op_.value_width)),
        to_tile_(scratch.take(kTileFloats)),
        key_rows_(panels(scratch, op_.keys, op_.key_width)),
        query_rows_(panels(scratch, kTileQueries, op_.key_width)),
        incoming_rows_(panels(scratch, kTileQueries, op_.value_width)),
        incoming_columns_(panels(scratch, op_.value_width, kTileQueries)) {}

  /// Threads that share a head go over it twice, by queries and by keys, so that no two add to the
  /// same gradient. That takes seven products in place of five, and gives the same sums.
  static int64_t parts_of_head(const Attention& op, int64_t tasks) {
    const int64_t heads = op.batch * op.heads;
    if (7 * heads >= 5 * round_up(heads, tasks)) return 1;
    return std::min(tasks, ceil_div(std::min(op.queries, op.keys), kTileKeys));
  }

  void run(const KernelArgs& args, int64_t head, Share share) {
    select_head(args, head);
    copy(in_head(args.inputs[2], op_.keys, op_.value_width), values_, length_);
    key_rows_.pack(keys_.first(length_));
    std::fill(to_keys_.data, to_keys_.row(op_.keys), 0.0f);
    std::fill(to_values_.data, to_values_.row(op_.keys), 0.0f);
    if (share.count == 1) {
      sweep(args, {}, {}, {true, true});
    } else {
      sweep(args, share, {}, {true, false});
      sweep(args, {}, share, {false, true});
    }
    store_keys(to_keys_, args.outputs[1], share);
    store_keys(to_values_, args.outputs[2], share);
  }

 private:
  /// Whose gradients a sweep computes. Those of the values go with the keys.
  struct Targets {
    bool queries;
    bool keys;
  };

  void sweep(const KernelArgs& args, Share queries, Share keys, Targets targets) {
    for (int64_t first = queries.index * kTileQueries; first < op_.queries;
         first += queries.count * kTileQueries) {
      select_queries(first);
      load_queries(args);
      for (int64_t key = keys.index * kTileKeys; key < end_of_keys();
           key += keys.count * kTileKeys) {
        add_tile(key, targets);
      }
      if (targets.queries) scale(to_queries_, at_queries(args.outputs[0], op_.key_width), factors_);
    }
  }

  /// A query without a gradient, like the padding of the tile, gets weights of 0.
  void load_queries(const KernelArgs& args) {
    const int64_t width = op_.value_width;
    copy(at_queries(args.inputs[3], width), results_, queries_);
    copy(at_queries(args.inputs[5], width), incoming_, queries_);
    const float* peak = peaks(args.inputs[4]);
    const float* sum = sums(args.inputs[4]);
    const auto factor = static_cast<float>(op_.scale());
    softmax_ = {};
    for (int64_t i = 0; i < queries_; ++i) {
      const float* row = incoming_.row(i);
      const bool counts =
          length_ > 0 && std::any_of(row, row + width, [](float x) { return x != 0; });
      factors_[i] = counts ? factor : 0;
      if (!counts) continue;
      softmax_.peak[i] = peak[i];
      softmax_.inverse_sum[i] = 1 / sum[i];
      softmax_.mean_gradient[i] = g_.loops.dot(row, results_.row(i), width);
    }
    pack_queries(args.inputs[0], factors_);
    query_rows_.pack(scaled_queries_.first(queries_));
    incoming_rows_.pack(incoming_.first(queries_));
    incoming_columns_.pack_transpose_of(incoming_.first(queries_));
  }

  void add_tile(int64_t key, Targets targets) {
    const ScoreTile tile = score(key);
    incoming_columns_.multiply({values_.row(key), g_.value_rows.data(), g_.adjacent.data()},
                               tile.keys, op_.value_width, 0, {to_tile_, g_.tile_rows.data()});
    g_.loops.weigh_back(tile, softmax_, to_tile_);
    if (targets.keys) {
      incoming_rows_.multiply(by_key(tile.scores), tile.keys, queries_, 0,
                              {to_values_.row(key), g_.value_rows.data(), nullptr, true});
      query_rows_.multiply(by_key(to_tile_), tile.keys, queries_, 0,
                           {to_keys_.row(key), g_.key_rows.data(), nullptr, true});
    }
    if (targets.queries) {
      key_rows_.multiply(by_query(to_tile_), queries_, tile.keys, key,
                         {to_queries_.data, g_.key_rows.data(), nullptr, key > 0});
    }
  }

  void store_keys(const Steps& gradients, Address output, Share share) const {
    const Steps to = in_head(output, op_.keys, gradients.width);
    for (int64_t first = share.index * kTileKeys; first < op_.keys;
         first += share.count * kTileKeys) {
      for (int64_t key = first; key < std::min(first + kTileKeys, op_.keys); ++key) {
        std::copy_n(gradients.row(key), to.width, to.row(key));
      }
    }
  }

  Steps values_;
  /// The gradient of y, and y, at the selected queries.
  Steps incoming_;
  Steps results_;
  /// Gradients.
  Steps to_queries_;
  Steps to_keys_;
  Steps to_values_;
  float* to_tile_;
  Panels key_rows_;
  Panels query_rows_;
  Panels incoming_rows_;
  Panels incoming_columns_;
  FinishedSoftmax softmax_ = {};
  float factors_[kTileQueries] = {};
};

template <class Task>
class AttentionKernel final : public Kernel {
 public:
  AttentionKernel(const Attention& op, const KernelSpec& spec) : geometry_(op) {
    // A product's arithmetic is several times cheaper than the unit of kTaskCost.
    const double worthwhile = effort_of(spec).flops / (8 * kTaskCost);
    const auto tasks = static_cast<int64_t>(std::clamp<double>(worthwhile, 1, thread_count()));
    parts_ = tasks == 1 ? 1 : Task::parts_of_head(op, tasks);
    items_ = op.batch * op.heads * parts_;
    tasks_ = static_cast<int>(std::min(tasks, items_));
    Scratch counter;
    const Task sized(geometry_, counter);
    task_floats_ = counter.used();
  }

  size_t workspace_bytes() const override { return tasks_ * task_floats_ * sizeof(float); }

  /// Lengths make the items unequal, so each task takes the next that is left.
  void run(const KernelArgs& args) override {
    std::atomic<int64_t> next = 0;
    parallel_tasks(tasks_, [&](int number) {
      Scratch scratch(pointer(args.workspace) + number * task_floats_);
      Task task(geometry_, scratch);
      for (int64_t item = next++; item < items_; item = next++) {
        task.run(args, item / parts_, {item % parts_, parts_});
      }
    });
  }

 private:
  Geometry geometry_;
  int64_t parts_ = 1;
  int64_t items_ = 1;
  int tasks_ = 1;
  int64_t task_floats_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Attention& op, const KernelSpec& spec) {
  if (op.pass == Attention::Pass::kForward) {
    return std::make_unique<AttentionKernel<ForwardTask>>(op, spec);
  }
  return std::make_unique<AttentionKernel<GradientTask>>(op, spec);
}

}  // namespace mx::cpu
