// Products of float64 or int64. They are cut into pieces whose size does not depend on the number
// of threads, so neither do the results.

#include <climits>

#include "backend/cpu/sharing.h"
#include "backend/cpu/typed/block_product.h"
#include "backend/cpu/typed/kernels.h"
#include "runtime/openblas.h"

namespace mx::cpu {
namespace {

/// The operands of one item of the batch.
template <class T>
BlockProduct<T> whole_product(const MatMul& op, const T* a, const T* b, T* c) {
  return {{a, op.transpose_a ? op.m : op.k, op.transpose_a},
          {b, op.transpose_b ? op.k : op.n, op.transpose_b},
          c,
          op.n,
          op.m,
          op.n,
          op.k};
}

/// The result is cut into blocks. Where those are too few to share, k is also cut into slices,
/// whose results are added up afterwards.
struct Cuts {
  explicit Cuts(const MatMul& op) {
    constexpr int64_t kMaxPieces = 64;
    const int64_t narrow = std::min(op.m, op.n);
    const auto cut = [&](int64_t side) {
      down = ceil_div(op.m, side);
      across = ceil_div(op.n, side);
      blocks = op.batch * down * across;
    };
    // The slices' results then take a small part of the memory that the operands do.
    int64_t least_depth = 16 * std::max<int64_t>(narrow, 4);
    if (narrow > kThinSide) {
      // The BLAS packs both operands again for each block, which a long side repays.
      cut(512);
      if (blocks < 4 && op.k < 4 * least_depth) cut(256);
    } else if (multiplies_by_dots(whole_product<double>(op, nullptr, nullptr, nullptr))) {
      // The prefetcher needs long runs of memory, here along k and below along a side.
      cut(std::max<int64_t>(64, kTaskCost / op.k));
      least_depth = 2048;
    } else {
      cut(4096 / narrow);
    }
    // In doubles, since the product of the extents may overflow. A thin one costs what it reads.
    const double cost = static_cast<double>(op.batch * std::max(op.m, op.n)) *
                        static_cast<double>(op.k) * (2 + static_cast<double>(narrow) / 4);
    const auto worthwhile = static_cast<int64_t>(std::min<double>(cost / kTaskCost, kMaxThreads));
    const int64_t most = std::min(std::min(kMaxPieces, worthwhile) / blocks, op.k / least_depth);
    // A power of two divides evenly among the usual numbers of threads.
    while (2 * slices <= most) slices *= 2;
    most_tasks = std::clamp<int64_t>(worthwhile, 1, blocks * slices);
  }

  int64_t down = 1;
  int64_t across = 1;
  int64_t blocks = 1;
  int64_t slices = 1;
  int64_t most_tasks = 1;
};

/// Where one of `parts` nearly equal parts starts: at a whole vector, if they are long enough.
int64_t start_of(int64_t part, int64_t parts, int64_t extent) {
  if (part == parts) return extent;
  const int64_t unit = extent >= parts * kMaxDoubleLanes ? kMaxDoubleLanes : 1;
  const int64_t units = extent / unit;
  return (units / parts * part + std::min(part, units % parts)) * unit;
}

template <class T>
class TypedMatMul final : public Kernel {
 public:
  explicit TypedMatMul(const MatMul& op)
      : op_(op),
        cuts_(op),
        suits_blas_(std::is_same_v<T, double> && std::min(op.m, op.n) > kThinSide &&
                    std::max({op.m, op.n, op.k}) <= INT_MAX) {}

  /// The first slice writes to the output.
  size_t workspace_bytes() const override { return (cuts_.slices - 1) * size() * sizeof(T); }

  void run(const KernelArgs& args) override {
    const bool uses_blas = suits_blas_ && blas::is_usable();
    const int threads = std::min(thread_count(), uses_blas ? openblas::max_callers() : INT_MAX);
    const int64_t tasks = std::min<int64_t>(cuts_.most_tasks, threads);
    const int64_t pieces = cuts_.slices * cuts_.blocks;
    const auto run_tasks = [&] {
      parallel_tasks(static_cast<int>(tasks), [&](int task) {
        for (int64_t i = pieces * task / tasks; i < pieces * (task + 1) / tasks; ++i) {
          multiply(piece(args, i / cuts_.blocks, i % cuts_.blocks), uses_blas);
        }
      });
    };
    uses_blas ? openblas::run_single_threaded(run_tasks) : run_tasks();
    if (cuts_.slices > 1) add_slices(pointer<T>(args.outputs[0]), pointer<T>(args.workspace));
  }

 private:
  int64_t size() const { return op_.batch * op_.m * op_.n; }

  BlockProduct<T> piece(const KernelArgs& args, int64_t slice, int64_t block) const {
    const int64_t item = block / cuts_.across / cuts_.down;
    const int64_t i = block / cuts_.across % cuts_.down;
    const int64_t j = block % cuts_.across;
    T* c = slice == 0 ? pointer<T>(args.outputs[0])
                      : pointer<T>(args.workspace) + (slice - 1) * size();
    const BlockProduct<T> whole =
        whole_product(op_, pointer<T>(args.inputs[0]) + item * op_.m * op_.k,
                      pointer<T>(args.inputs[1]) + item * op_.k * op_.n, c + item * op_.m * op_.n);
    const int64_t row = start_of(i, cuts_.down, op_.m);
    const int64_t column = start_of(j, cuts_.across, op_.n);
    const int64_t term = start_of(slice, cuts_.slices, op_.k);
    return {whole.a.from(row, term),
            whole.b.from(term, column),
            whole.c + row * op_.n + column,
            op_.n,
            start_of(i + 1, cuts_.down, op_.m) - row,
            start_of(j + 1, cuts_.across, op_.n) - column,
            start_of(slice + 1, cuts_.slices, op_.k) - term};
  }

  void multiply(const BlockProduct<T>& p, [[maybe_unused]] bool uses_blas) const {
    if constexpr (std::is_same_v<T, double>) {
      if (uses_blas) return blas::multiply(p.a, p.b, p.c, p.c_stride, p.m, p.n, p.k);
      multiply_by_vectors(routines_, p);
    } else {
      multiply_by_loops(p);
    }
  }

  void add_slices(T* c, const T* others) const {
    SharedRange(size(), 4 * cuts_.slices).run([&](int64_t begin, int64_t end) {
      for (int64_t slice = 1; slice < cuts_.slices; ++slice) {
        const T* part = others + (slice - 1) * size();
        for (int64_t i = begin; i < end; ++i) c[i] += part[i];
      }
    });
  }

  const DoubleRoutines& routines_ = double_routines();
  MatMul op_;
  Cuts cuts_;
  bool suits_blas_;
};

class ProductStrip final : public Kernel {
 public:
  explicit ProductStrip(const KernelSpec& spec)
      : op_(std::get<MatMul>(spec.primitive)),
        a_strips_(element_count(spec.inputs[0].shape) / (op_.m * op_.k)),
        b_strips_(element_count(spec.inputs[1].shape) / (op_.k * op_.n)) {}

  void run(const KernelArgs& args) override {
    const int64_t strip = *pointer<int64_t>(args.inputs[2]);
    const auto take_columns = [strip](Matrix<double>& matrix, int64_t strips) {
      if (strips > 1) matrix.data += strip * matrix.stride;
      matrix.stride *= strips;
    };
    BlockProduct<double> product =
        whole_product<double>(op_, pointer<double>(args.inputs[0]), pointer<double>(args.inputs[1]),
                              pointer<double>(args.outputs[0]));
    take_columns(product.a, a_strips_);
    take_columns(product.b, b_strips_);
    multiply_by_vectors(routines_, product);
  }

 private:
  const DoubleRoutines& routines_ = double_routines();
  MatMul op_;
  /// How many strips lie side by side in each operand.
  int64_t a_strips_;
  int64_t b_strips_;
};

}  // namespace

std::unique_ptr<Kernel> make_typed_kernel(const MatMul& op, const KernelSpec& spec) {
  if (spec.outputs[0].dtype == DType::kFloat64) return std::make_unique<TypedMatMul<double>>(op);
  return std::make_unique<TypedMatMul<uint64_t>>(op);
}

std::unique_ptr<Kernel> make_product_strip(const KernelSpec& spec) {
  return std::make_unique<ProductStrip>(spec);
}

}  // namespace mx::cpu
