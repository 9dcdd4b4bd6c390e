// Gather and ScatterAdd.

#include <algorithm>
#include <cstring>

#include "backend/cpu/function_kernel.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/sharing.h"
#include "backend/cpu/simd/routines.h"

namespace mx::cpu {
namespace {

/// Of looking up one index.
constexpr int64_t kIndexCost = 16;

int64_t clamp_index(int32_t index, int64_t length) {
  return std::clamp<int64_t>(index, 0, length - 1);
}

int64_t clamp_index(float index, int64_t length) {
  // The comparison also catches NaN.
  if (!(index >= 0)) return 0;
  return std::min(static_cast<int64_t>(std::min(index, static_cast<float>(kMaxElements))),
                  length - 1);
}

/// Shuffled rows defeat the hardware's prefetcher, which needs a few lines to see each one coming.
void prefetch_row(const float* row, int64_t size) {
  const int64_t end = std::min(size, 8 * kMaxLanes);
  for (int64_t i = 0; i < end; i += kMaxLanes) __builtin_prefetch(row + i);
}

/// Fills rows [begin, end) of one outer position.
template <class Index>
void gather_rows(const Gather& op, float* y, const float* x, const Index* indices, int64_t begin,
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
      prefetch_row(x + clamp_index(indices[row + kAhead], length) * inner, inner);
    std::memcpy(y + row * inner, x + clamp_index(indices[row], length) * inner,
                inner * sizeof(float));
  }
}

/// Fills rows [begin, end) of one outer position, passing over the values bound for other rows.
/// Threads thus never meet, and each sum keeps its order.
template <class Index>
void scatter_rows(const ScatterAdd& op, MapLoop add, float* y, const float* values,
                  const Index* indices, int64_t begin, int64_t end) {
  const int64_t inner = op.axis.inner;
  std::memset(y + begin * inner, 0, (end - begin) * inner * sizeof(float));
  for (int64_t j = 0; j < op.count; ++j) {
    if (op.per_element || inner == 1) {
      for (int64_t i = 0; i < inner; ++i) {
        const int64_t row = clamp_index(indices[j * inner + i], op.axis.length);
        if (row >= begin && row < end) y[row * inner + i] += values[j * inner + i];
      }
    } else if (const int64_t row = clamp_index(indices[j], op.axis.length);
               row >= begin && row < end) {
      float* sum = y + row * inner;
      add(sum, sum, values + j * inner, sum, inner, 0);
    }
  }
}

/// Shares the rows of an output [outer, rows_out, inner], made from an input [outer, rows_in,
/// inner].
template <class Index, class Fill>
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
        fill(pointer(args.outputs[0]) + first * inner,
             pointer(args.inputs[0]) + outer * rows_in * inner,
             pointer<Index>(args.inputs[1]) + outer * index_stride,
             std::max<int64_t>(begin - first, 0), std::min(end - first, rows_out));
      }
    });
  });
}

template <class Fill>
std::unique_ptr<Kernel> indexing_kernel(const Indexing& op, const KernelSpec& spec, int64_t rows_in,
                                        int64_t rows_out, Fill fill) {
  return spec.inputs[1].dtype == DType::kInt32
             ? indexing_kernel<int32_t>(op, rows_in, rows_out, fill)
             : indexing_kernel<float>(op, rows_in, rows_out, fill);
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Gather& op, const KernelSpec& spec) {
  return indexing_kernel(op, spec, op.axis.length, op.count,
                         [op](auto... args) { gather_rows(op, args...); });
}

std::unique_ptr<Kernel> make_kernel(const ScatterAdd& op, const KernelSpec& spec) {
  const MapLoop add = routines().map(Fn::add);
  return indexing_kernel(op, spec, op.count, op.axis.length,
                         [op, add](auto... args) { scatter_rows(op, add, args...); });
}

}  // namespace mx::cpu
