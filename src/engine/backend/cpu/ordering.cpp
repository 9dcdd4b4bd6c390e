// Sort and Scan.

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "backend/cpu/function_kernel.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/sharing.h"
#include "backend/cpu/typed/kernels.h"

namespace mx::cpu {
namespace {

/// An element's rank in the high half and its position in the low one, so no two keys are equal.
using Key = uint64_t;

Key key_of(float value, int64_t position, bool descending) {
  constexpr uint32_t kSign = 0x80000000U;
  constexpr uint32_t kInfinity = 0x7F800000U;
  uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  const uint32_t size = bits & ~kSign;
  const bool comes_early = ((bits & kSign) != 0) != descending;
  const uint32_t rank = size > kInfinity ? ~0U : comes_early ? kSign - size : kSign + size;
  return Key{rank} << 32 | static_cast<Key>(position);
}

/// Sorts by rank a byte at a time, which keeps positions in order. `spare` is as long as `keys`.
void radix_sort(Key* keys, Key* spare, int64_t length) {
  for (int shift = 32; shift < 64; shift += 8) {
    std::array<int32_t, 256> next{};
    for (int64_t i = 0; i < length; ++i) ++next[keys[i] >> shift & 0xFF];
    int32_t start = 0;
    for (int32_t& count : next) start += std::exchange(count, start);
    for (int64_t i = 0; i < length; ++i) spare[next[keys[i] >> shift & 0xFF]++] = keys[i];
    std::swap(keys, spare);
  }
}

class SortKernel final : public Kernel {
 public:
  explicit SortKernel(const Sort& op)
      : op_(op),
        series_(op.axis.outer * op.axis.inner),
        tasks_(static_cast<int>(
            std::clamp<int64_t>(series_ * op.axis.length / (kTaskCost / kElementCost), 1,
                                std::min<int64_t>(series_, thread_count())))) {}

  size_t workspace_bytes() const override { return sizeof(Key) * 2 * op_.axis.length * tasks_; }

  void run(const KernelArgs& args) override {
    const Axis& axis = op_.axis;
    parallel_tasks(tasks_, [&](int task) {
      Key* keys = pointer<Key>(args.workspace) + 2 * axis.length * task;
      for (int64_t s = series_ * task / tasks_; s < series_ * (task + 1) / tasks_; ++s) {
        const int64_t origin = s / axis.inner * axis.length * axis.inner + s % axis.inner;
        sort_series(pointer<int32_t>(args.outputs[0]) + origin, pointer(args.inputs[0]) + origin,
                    keys);
      }
    });
  }

 private:
  static constexpr int64_t kElementCost = 64;
  /// Below this, clearing and summing the radix sort's counts costs more than comparing.
  static constexpr int64_t kMinRadixLength = 64;

  void sort_series(int32_t* positions, const float* x, Key* keys) const {
    const int64_t length = op_.axis.length;
    const int64_t stride = op_.axis.inner;
    for (int64_t i = 0; i < length; ++i) keys[i] = key_of(x[i * stride], i, op_.descending);
    if (length < kMinRadixLength) {
      std::sort(keys, keys + length);
    } else {
      radix_sort(keys, keys + length, length);
    }
    for (int64_t i = 0; i < length; ++i) positions[i * stride] = static_cast<int32_t>(keys[i]);
  }

  Sort op_;
  int64_t series_;
  int tasks_;
};

/// The columns in one item of a scan's work.
constexpr int64_t kWidth = 64;

/// Sums of floats are kept in double precision, since a float stops growing after 2^24 equal terms.
template <class T>
void scan_columns(T* y, const T* x, int64_t columns, int64_t length, int64_t stride) {
  using Sum = std::conditional_t<std::is_integral_v<T>, T, double>;
  if (columns == 1) {
    Sum sum = 0;
    for (int64_t i = 0; i < length; ++i) y[i * stride] = static_cast<T>(sum += x[i * stride]);
    return;
  }
  std::array<Sum, kWidth> sums{};
  for (int64_t i = 0; i < length; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      y[i * stride + j] = static_cast<T>(sums[j] += x[i * stride + j]);
    }
  }
}

template <class T>
std::unique_ptr<Kernel> scan_kernel(const Scan& op) {
  const Axis axis = op.axis;
  const int64_t across = ceil_div(axis.inner, kWidth);
  const int64_t first_row = op.from_end ? axis.length - 1 : 0;
  const int64_t stride = op.from_end ? -axis.inner : axis.inner;
  const SharedRange panels(axis.outer * across, 4 * axis.length * std::min(kWidth, axis.inner));
  return function_kernel([=](const KernelArgs& args) {
    panels.run([&](int64_t begin, int64_t end) {
      for (int64_t panel = begin; panel < end; ++panel) {
        const int64_t column = panel % across * kWidth;
        const int64_t offset = (panel / across * axis.length + first_row) * axis.inner + column;
        scan_columns(pointer<T>(args.outputs[0]) + offset, pointer<T>(args.inputs[0]) + offset,
                     std::min(axis.inner - column, kWidth), axis.length, stride);
      }
    });
  });
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Sort& op, const KernelSpec& spec) {
  if (spec.inputs[0].dtype != DType::kFloat32) return make_typed_kernel(op, spec);
  return std::make_unique<SortKernel>(op);
}

std::unique_ptr<Kernel> make_kernel(const Scan& op, const KernelSpec& spec) {
  return for_working_type(spec.inputs[0].dtype,
                          [&](auto like) { return scan_kernel<Arithmetic<decltype(like)>>(op); });
}

}  // namespace mx::cpu
