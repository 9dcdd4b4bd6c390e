// Gather and ScatterAdd.

#include <algorithm>
#include <cstring>
#include <numeric>

#include "backend/cpu/function_kernel.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/scatter_strip.h"
#include "backend/cpu/sharing.h"
#include "backend/cpu/simd/double_routines.h"
#include "backend/cpu/simd/routines.h"
#include "backend/cpu/typed/kernels.h"

namespace mx::cpu {
namespace {

/// Of looking up one index.
constexpr int64_t kIndexCost = 16;

template <class Integer>
int64_t clamp_index(Integer index, int64_t length) {
  return std::clamp<int64_t>(index, 0, length - 1);
}

int64_t clamp_index(float index, int64_t length) {
  // The comparison also catches NaN.
  if (!(index >= 0)) return 0;
  return std::min(static_cast<int64_t>(std::min(index, static_cast<float>(kMaxElements))),
                  length - 1);
}

/// Shuffled rows defeat the hardware's prefetcher, which needs a few lines to see each one coming.
void prefetch_row(const void* row, size_t bytes) {
  constexpr size_t kLine = 64;
  const size_t end = std::min(bytes, 8 * kLine);
  for (size_t i = 0; i < end; i += kLine) __builtin_prefetch(static_cast<const char*>(row) + i);
}

/// Fills rows [begin, end) of one outer position.
template <class T, class Index>
void gather_rows(const Gather& op, T* y, const T* x, const Index* indices, int64_t begin,
                 int64_t end) {
  const int64_t inner = op.axis.inner;
  const int64_t length = op.axis.length;
  if (inner == 1) {
    for (int64_t row = begin; row < end; ++row) y[row] = x[clamp_index(indices[row], length)];
    return;
  }
  if (op.per_element) {
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t i = 0; i < inner; ++i) {
        y[row * inner + i] = x[clamp_index(indices[row * inner + i], length) * inner + i];
      }
    }
    return;
  }
  constexpr int64_t kAhead = 2;
  for (int64_t row = begin; row < end; ++row) {
    if (row + kAhead < end)
      prefetch_row(x + clamp_index(indices[row + kAhead], length) * inner, inner * sizeof(T));
    std::memcpy(y + row * inner, x + clamp_index(indices[row], length) * inner, inner * sizeof(T));
  }
}

/// Fills rows [begin, end) of one outer position, passing over the values bound for other rows.
/// Threads thus never meet, and each sum keeps its order.
template <class T, class Index, class AddRow>
void scatter_rows(const ScatterAdd& op, AddRow add_row, T* y, const T* values, const Index* indices,
                  int64_t begin, int64_t end) {
  const int64_t inner = op.axis.inner;
  const int64_t length = op.axis.length;
  std::memset(y + begin * inner, 0, (end - begin) * inner * sizeof(T));
  if (inner == 1) {
    for (int64_t j = 0; j < op.count; ++j) {
      const int64_t row = clamp_index(indices[j], length);
      if (row >= begin && row < end) y[row] += values[j];
    }
    return;
  }
  for (int64_t j = 0; j < op.count; ++j) {
    if (op.per_element) {
      for (int64_t i = 0; i < inner; ++i) {
        const int64_t row = clamp_index(indices[j * inner + i], length);
        if (row >= begin && row < end) y[row * inner + i] += values[j * inner + i];
      }
    } else if (const int64_t row = clamp_index(indices[j], length); row >= begin && row < end) {
      add_row(y + row * inner, values + j * inner, inner);
    }
  }
}

/// Gives a function that adds a row to a sum.
template <class T>
auto row_adder() {
  if constexpr (std::is_same_v<T, float>) {
    return [add = routines().map(Fn::add)](T* sum, const T* row, int64_t count) {
      add(sum, sum, row, sum, count, 0);
    };
  } else if constexpr (std::is_same_v<T, double>) {
    return [add = double_routines().map(Fn::add)](T* sum, const T* row, int64_t count) {
      add(sum, sum, row, sum, count);
    };
  } else {
    return [](T* sum, const T* row, int64_t count) {
      for (int64_t i = 0; i < count; ++i) sum[i] += row[i];
    };
  }
}

/// Shares the rows of an output [outer, rows_out, inner], made from an input [outer, rows_in,
/// inner]. With `whole`, each outer position goes to one thread.
template <class T, class Index, class Fill>
std::unique_ptr<Kernel> indexing_kernel(const Indexing& op, int64_t rows_in, int64_t rows_out,
                                        bool whole, Fill fill) {
  const int64_t inner = op.axis.inner;
  const int64_t index_stride = op.per_element ? op.count * inner : 0;
  const int64_t lookup_cost = op.per_element ? kIndexCost * inner : kIndexCost + 2 * inner;
  const int64_t unit = whole ? rows_out : 1;
  const SharedRange units(op.axis.outer * rows_out / unit,
                          unit * (inner + op.count * lookup_cost / rows_out));
  return function_kernel([=](const KernelArgs& args) {
    units.run([&](int64_t first_unit, int64_t end_unit) {
      const int64_t begin = first_unit * unit;
      const int64_t end = end_unit * unit;
      for (int64_t outer = begin / rows_out; outer * rows_out < end; ++outer) {
        const int64_t first = outer * rows_out;
        fill(pointer<T>(args.outputs[0]) + first * inner,
             pointer<T>(args.inputs[0]) + outer * rows_in * inner,
             pointer<Index>(args.inputs[1]) + outer * index_stride,
             std::max<int64_t>(begin - first, 0), std::min(end - first, rows_out));
      }
    });
  });
}

template <class T, class Fill>
std::unique_ptr<Kernel> indexing_kernel(const Indexing& op, const KernelSpec& spec, int64_t rows_in,
                                        int64_t rows_out, bool whole, Fill fill) {
  const DType index = spec.inputs[1].dtype;
  if (index == DType::kFloat32)
    return indexing_kernel<T, float>(op, rows_in, rows_out, whole, fill);
  return index == DType::kInt32 ? indexing_kernel<T, int32_t>(op, rows_in, rows_out, whole, fill)
                                : indexing_kernel<T, int64_t>(op, rows_in, rows_out, whole, fill);
}

/// Packing sorts the values by their strips, so that a strip visits only its own, in their order.
template <class Index>
class ScatterStrip final : public Kernel {
 public:
  ScatterStrip(const ScatterAdd& op, int64_t floats)
      : op_(op), rows_(floats / op.axis.inner), strips_(op.axis.length / rows_) {}

  /// Where each strip's values start, and then the positions of the values.
  size_t packed_bytes() const override { return (strips_ + 1 + op_.count) * sizeof(int64_t); }

  void pack(Address indices, Address packed) override {
    auto* const starts = pointer<int64_t>(packed);
    int64_t* const positions = starts + strips_ + 1;
    std::fill(starts, positions, 0);
    for (int64_t j = 0; j < op_.count; ++j) ++starts[row_of(indices, j) / rows_];
    std::partial_sum(starts, positions, starts);
    for (int64_t j = op_.count; j-- > 0;) positions[--starts[row_of(indices, j) / rows_]] = j;
  }

  void run(const KernelArgs& args) override {
    const int64_t inner = op_.axis.inner;
    const int64_t strip = *pointer<int64_t>(args.inputs[2]);
    const auto* starts = pointer<int64_t>(args.packed);
    float* y = pointer(args.outputs[0]);
    std::fill_n(y, rows_ * inner, 0.0f);
    for (int64_t i = starts[strip]; i < starts[strip + 1]; ++i) {
      const int64_t j = starts[strips_ + 1 + i];
      float* sum = y + (row_of(args.inputs[1], j) - strip * rows_) * inner;
      add_(sum, sum, pointer(args.inputs[0]) + j * inner, sum, inner, 0);
    }
  }

 private:
  int64_t row_of(Address indices, int64_t j) const {
    return clamp_index(pointer<Index>(indices)[j], op_.axis.length);
  }

  ScatterAdd op_;
  /// In a strip.
  int64_t rows_;
  int64_t strips_;
  MapLoop add_ = routines().map(Fn::add);
};

/// Elements are only moved, so one kernel serves all the types of a size.
template <class T>
std::unique_ptr<Kernel> gather_kernel(const Gather& op, const KernelSpec& spec) {
  return indexing_kernel<T>(op, spec, op.axis.length, op.count, false,
                            [op](auto... args) { gather_rows(op, args...); });
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Gather& op, const KernelSpec& spec) {
  const size_t bytes = size_of(spec.inputs[0].dtype);
  if (bytes <= 2) return (bytes == 1 ? gather_kernel<uint8_t> : gather_kernel<uint16_t>)(op, spec);
  return (bytes == 4 ? gather_kernel<uint32_t> : gather_kernel<uint64_t>)(op, spec);
}

std::unique_ptr<Kernel> make_kernel(const ScatterAdd& op, const KernelSpec& spec) {
  // Passing over another thread's single value is a mispredicted branch, which costs more than
  // adding it. So threads share an outer position only if clearing it is most of the work.
  const bool whole = op.axis.inner == 1 && op.count * kIndexCost > op.axis.length;
  return for_working_type(spec.inputs[0].dtype, [&](auto like) {
    using T = Arithmetic<decltype(like)>;
    const auto fill = [op, add_row = row_adder<T>()](auto... args) {
      scatter_rows(op, add_row, args...);
    };
    return indexing_kernel<T>(op, spec, op.count, op.axis.length, whole, fill);
  });
}

std::unique_ptr<Kernel> make_scatter_strip(const KernelSpec& spec) {
  const auto& op = std::get<ScatterAdd>(spec.primitive);
  const int64_t floats = element_count(spec.outputs[0].shape);
  const DType index = spec.inputs[1].dtype;
  if (index == DType::kFloat32) return std::make_unique<ScatterStrip<float>>(op, floats);
  if (index == DType::kInt32) return std::make_unique<ScatterStrip<int32_t>>(op, floats);
  return std::make_unique<ScatterStrip<int64_t>>(op, floats);
}

}  // namespace mx::cpu
