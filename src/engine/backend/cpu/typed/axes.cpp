// Reduce and Sort, for any working type.

#include <array>
#include <cmath>
#include <numeric>

#include "backend/cpu/function_kernel.h"
#include "backend/cpu/sharing.h"
#include "backend/cpu/typed/kernels.h"

namespace mx::cpu {
namespace {

using Kind = Reduce::Kind;

/// The series in one item of a reduction's work, which lie side by side.
constexpr int64_t kWidth = 64;

template <class T>
bool is_nan(T x) {
  if constexpr (std::is_integral_v<T>) {
    return false;
  } else {
    return std::isnan(x);
  }
}

/// Halving the rows keeps the rounding error of a long product small.
template <class T, class Combine>
void fold(T* y, const T* x, int64_t width, int64_t length, int64_t stride, Combine combine) {
  constexpr int64_t kShortLength = 128;
  if (length > kShortLength) {
    std::array<T, kWidth> second;
    fold(y, x, width, length / 2, stride, combine);
    fold(second.data(), x + length / 2 * stride, width, length - length / 2, stride, combine);
    std::transform(y, y + width, second.begin(), y, combine);
  } else if (width == 1) {
    T total = x[0];
    for (int64_t i = 1; i < length; ++i) total = combine(total, x[i * stride]);
    *y = total;
  } else {
    std::copy_n(x, width, y);
    for (int64_t i = 1; i < length; ++i) std::transform(y, y + width, x + i * stride, y, combine);
  }
}

template <class T>
void reduce_values(Kind kind, T* y, const T* x, int64_t width, const Axis& axis) {
  using A = Arithmetic<T>;
  const auto with = [&](auto combine) { fold(y, x, width, axis.length, axis.inner, combine); };
  if (kind == Kind::kSum) return with([](A a, A b) { return static_cast<T>(a + b); });
  if (kind == Kind::kProduct) return with([](A a, A b) { return static_cast<T>(a * b); });
  if (kind == Kind::kMax) return with([](T a, T b) { return a > b || is_nan(a) ? a : b; });
  with([](T a, T b) { return a < b || is_nan(a) ? a : b; });
}

template <class T>
void find_positions(Kind kind, int64_t* y, const T* x, int64_t width, const Axis& axis) {
  std::array<T, kWidth> best;
  std::copy_n(x, width, best.begin());
  std::fill_n(y, width, 0);
  for (int64_t i = 1; i < axis.length; ++i) {
    for (int64_t j = 0; j < width; ++j) {
      const T value = x[i * axis.inner + j];
      const bool is_better = kind == Kind::kArgMax ? value > best[j] : value < best[j];
      if (!is_better && (is_nan(value) || !is_nan(best[j]))) continue;
      best[j] = value;
      y[j] = i;
    }
  }
}

template <class T>
std::unique_ptr<Kernel> reduce_kernel(const Reduce& op) {
  const Axis axis = op.axis;
  const int64_t across = ceil_div(axis.inner, kWidth);
  const SharedRange panels(axis.outer * across, 4 * axis.length * std::min(kWidth, axis.inner));
  return function_kernel([=](const KernelArgs& args) {
    panels.run([&](int64_t begin, int64_t end) {
      for (int64_t panel = begin; panel < end; ++panel) {
        const int64_t column = panel % across * kWidth;
        const int64_t width = std::min(axis.inner - column, kWidth);
        const int64_t at = panel / across * axis.inner + column;
        const T* x =
            pointer<T>(args.inputs[0]) + panel / across * axis.length * axis.inner + column;
        if (op.kind == Kind::kArgMax || op.kind == Kind::kArgMin) {
          find_positions(op.kind, pointer<int64_t>(args.outputs[0]) + at, x, width, axis);
        } else {
          reduce_values(op.kind, pointer<T>(args.outputs[0]) + at, x, width, axis);
        }
      }
    });
  });
}

template <class T>
class TypedSort final : public Kernel {
 public:
  explicit TypedSort(const Sort& op)
      : op_(op), series_(op.axis.outer * op.axis.inner, 128 * op.axis.length) {}

  size_t workspace_bytes() const override {
    return sizeof(int32_t) * op_.axis.outer * op_.axis.length * op_.axis.inner;
  }

  void run(const KernelArgs& args) override {
    const Axis& axis = op_.axis;
    series_.run([&](int64_t begin, int64_t end) {
      int32_t* order = pointer<int32_t>(args.workspace) + begin * axis.length;
      for (int64_t s = begin; s < end; ++s) {
        const int64_t origin = s / axis.inner * axis.length * axis.inner + s % axis.inner;
        sort_series(order, pointer<T>(args.inputs[0]) + origin);
        int32_t* y = pointer<int32_t>(args.outputs[0]) + origin;
        for (int64_t i = 0; i < axis.length; ++i) y[i * axis.inner] = order[i];
      }
    });
  }

 private:
  void sort_series(int32_t* order, const T* x) const {
    std::iota(order, order + op_.axis.length, 0);
    std::sort(order, order + op_.axis.length, [&](int32_t i, int32_t j) {
      const T a = x[i * op_.axis.inner];
      const T b = x[j * op_.axis.inner];
      if (is_nan(a) != is_nan(b)) return is_nan(b);
      return a == b || is_nan(a) ? i < j : (a < b) != op_.descending;
    });
  }

  Sort op_;
  SharedRange series_;
};

}  // namespace

std::unique_ptr<Kernel> make_typed_kernel(const Reduce& op, const KernelSpec& spec) {
  if (op.kind == Kind::kSum && spec.inputs[0].dtype == DType::kFloat64) {
    return make_double_sum(op.axis);
  }
  return for_working_type(spec.inputs[0].dtype,
                          [&](auto like) { return reduce_kernel<decltype(like)>(op); });
}

std::unique_ptr<Kernel> make_typed_kernel(const Sort& op, const KernelSpec& spec) {
  if (spec.inputs[0].dtype == DType::kInt64) return std::make_unique<TypedSort<int64_t>>(op);
  return std::make_unique<TypedSort<double>>(op);
}

}  // namespace mx::cpu
