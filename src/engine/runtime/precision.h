#pragma once

#include <cstdint>
#include <string>

namespace mx {

/// How a float32 network does its heavy arithmetic. Its inputs, outputs and stored weights keep
/// their types in each.
enum class Precision : uint8_t { kFloat32, kBfloat16, kInt8 };

/// "float32", "bfloat16" or "int8".
const char* name_of(Precision precision);
Precision precision_named(const std::string& name);

}  // namespace mx
