#pragma once

#include <algorithm>
#include <type_traits>

#include "backend/cpu/kernels.h"

// The kernels for types other than float32. Maps, sums and products of float64 use vectors, and the
// rest are plain loops.

namespace mx::cpu {

std::unique_ptr<Kernel> make_typed_kernel(const Map& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_typed_kernel(const Reduce& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_typed_kernel(const Sort& op, const KernelSpec& spec);
std::unique_ptr<Kernel> make_typed_kernel(const MatMul& op, const KernelSpec& spec);

/// A float64 MatMul on one strip. A third input is the number of the strip, as an int64.
std::unique_ptr<Kernel> make_product_strip(const KernelSpec& spec);

std::unique_ptr<Kernel> make_double_sum(const Axis& axis);

inline bool is_all_float32(const KernelSpec& spec) {
  const auto is_float32 = [](const TensorType& type) { return type.dtype == DType::kFloat32; };
  return std::all_of(spec.inputs.begin(), spec.inputs.end(), is_float32) &&
         std::all_of(spec.outputs.begin(), spec.outputs.end(), is_float32);
}

/// Calls make(T{}), with the C++ type of a working type.
template <class Make>
auto for_working_type(DType dtype, const Make& make) {
  if (dtype == DType::kFloat32) return make(float{});
  return dtype == DType::kFloat64 ? make(double{}) : make(int64_t{});
}

/// The type to add and multiply in. Integers wrap, which C++ defines for unsigned ones only.
template <class T>
using Arithmetic = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

}  // namespace mx::cpu
