// Gather and ScatterAdd.

#include <algorithm>
#include <cstring>

#include "backend/cpu/function_kernel.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/sharing.h"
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
  if (op.per_element || inner == 1) {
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
template <class T, class Index>
void scatter_rows(const ScatterAdd& op, [[maybe_unused]] MapLoop add, T* y, const T* values,
                  const Index* indices, int64_t begin, int64_t end) {
  const int64_t inner = op.axis.inner;
  std::memset(y + begin * inner, 0, (end - begin) * inner * sizeof(T));
  for (int64_t j = 0; j < op.count; ++j) {
    if (op.per_element || inner == 1) {
      for (int64_t i = 0; i < inner; ++i) {
        const int64_t row = clamp_index(indices[j * inner + i], op.axis.length);
        if (row >= begin && row < end) y[row * inner + i] += values[j * inner + i];
      }
    } else if (const int64_t row = clamp_index(indices[j], op.axis.length);
               row >= begin && row < end) {
      T* sum = y + row * inner;
      if constexpr (std::is_same_v<T, float>) {
        add(sum, sum, values + j * inner, sum, inner, 0);
      } else {
        for (int64_t i = 0; i < inner; ++i) sum[i] += values[j * inner + i];
      }
    }
  }
}

/// Shares the rows of an output [outer, rows_out, inner], made from an input [outer, rows_in,
/// inner].
template <class T, class Index, class Fill>
std::unique_ptr<Kernel> indexing_kernel(const Indexing& op, int64_t rows_in, int64_t rows_out,
                                        Fill fill) {
  const int64_t inner = op.axis.inner;
  const int64_t index_stride = op.per_element ? op.count * inner : 0;
  const int64_t lookup_cost = op.per_element ? kIndexCost * inner : kIndexCost + 2 * inner;
  const SharedRange rows(op.axis.outer * rows_out, inner + op.count * lookup_cost / rows_out);
  return function_kernel([=](const KernelArgs& args) {
    rows.run([&](int64_t begin, int64_t end) {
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
                                        int64_t rows_out, Fill fill) {
  const DType index = spec.inputs[1].dtype;
  if (index == DType::kFloat32) return indexing_kernel<T, float>(op, rows_in, rows_out, fill);
  return index == DType::kInt32 ? indexing_kernel<T, int32_t>(op, rows_in, rows_out, fill)
                                : indexing_kernel<T, int64_t>(op, rows_in, rows_out, fill);
}

/// Elements are only moved, so one kernel serves all the types of a size.
template <class T>
std::unique_ptr<Kernel> gather_kernel(const Gather& op, const KernelSpec& spec) {
  return indexing_kernel<T>(op, spec, op.axis.length, op.count,
                            [op](auto... args) { gather_rows(op, args...); });
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Gather& op, const KernelSpec& spec) {
  const size_t bytes = size_of(spec.inputs[0].dtype);
  if (bytes <= 2) return (bytes == 1 ? gather_kernel<uint8_t> : gather_kernel<uint16_t>)(op, spec);
  return (bytes == 4 ? gather_kernel<uint32_t> : gather_kernel<uint64_t>)(op, spec);
}

std::unique_ptr<Kernel> make_kernel(const ScatterAdd& op, const KernelSpec& spec) {
  const auto fill = [op, add = routines().map(Fn::add)](auto... args) {
    scatter_rows(op, add, args...);
  };
  return for_working_type(spec.inputs[0].dtype, [&](auto like) {
    return indexing_kernel<Arithmetic<decltype(like)>>(op, spec, op.count, op.axis.length, fill);
  });
}

}  // namespace mx::cpu
