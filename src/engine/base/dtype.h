#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace mx {

/// How elements are stored. A bool is a byte, and any but zero is true.
enum class DType : uint8_t {
  kFloat32,
  kFloat64,
  kFloat16,
  kUint8,
  kInt32,
  kInt8,
  kInt64,
  kBool,
  kBfloat16
};

size_t size_of(DType dtype);

/// MXNet's names ("float32" and so on), in the order of DType.
const std::vector<std::string>& dtype_names();
const std::string& name_of(DType dtype);

constexpr bool is_real(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat64 || dtype == DType::kFloat16 ||
         dtype == DType::kBfloat16;
}

/// Arithmetic happens in float32, float64 or int64. This is the one that holds all of `dtype`.
constexpr DType working_type(DType dtype) {
  if (!is_real(dtype)) return DType::kInt64;
  return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
}

/// For results that have fractions: float64 for int32 and int64, and float32 for narrower integers.
constexpr DType real_type(DType dtype) {
  if (is_real(dtype)) return dtype;
  return dtype == DType::kInt32 || dtype == DType::kInt64 ? DType::kFloat64 : DType::kFloat32;
}

/// The type of a result of both. A real type wins over any integer type, and otherwise it is the
/// narrowest that holds both.
DType common_type(DType a, DType b);

/// The type holds every whole number from 0 to this one.
int64_t last_exact_integer(DType dtype);

/// Whether converting `value` to the type changes nothing.
bool can_hold(DType dtype, double value);

/// `value` after a conversion to the type.
double rounded_to(DType dtype, double value);

/// Converts host memory. Integers truncate toward zero and wrap, and NaN becomes the integer 0.
/// Anything but zero becomes true.
void convert(const void* from, DType from_type, void* to, DType to_type, int64_t count);

}  // namespace mx
