#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace mx {

/// The values are the codes in `.params` files.
enum class DType : int32_t { kFloat32, kFloat64, kFloat16, kUint8, kInt32, kInt8, kInt64 };

size_t size_of(DType dtype);

/// MXNet's names ("float32" and so on), in the order of the codes.
const std::vector<std::string>& dtype_names();
const std::string& name_of(DType dtype);

/// Converts host memory. Integers truncate toward zero and wrap; NaN becomes the integer 0.
void convert(const void* from, DType from_type, void* to, DType to_type, int64_t count);

}  // namespace mx
