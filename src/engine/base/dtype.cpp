#include "base/dtype.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

namespace mx {
namespace {

/// IEEE binary16, which C++17 lacks.
struct Half {
  uint16_t bits = 0;

  Half() = default;
  explicit Half(double value) {
    const double size = std::fabs(value);
    int magnitude = std::isnan(value) ? 0x7E00 : 0x7C00;
    if (size < 65520) {
      const int exponent = size < 0x1p-14 ? -14 : std::ilogb(size);
      // A significand that rounds up to 2048 carries into the exponent, as it should.
      magnitude =
          (exponent + 14) * 1024 + static_cast<int>(std::rint(std::ldexp(size, 10 - exponent)));
    }
    bits = static_cast<uint16_t>(magnitude | (std::signbit(value) ? 0x8000 : 0));
  }

  explicit operator double() const {
    const int exponent = (bits >> 10) & 31;
    const int fraction = bits & 1023;
    double size = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::nan("");
    return bits & 0x8000 ? -size : size;
  }
};

/// The upper half of a float32.
struct Bfloat {
  uint16_t bits = 0;

  Bfloat() = default;
  explicit Bfloat(double value) {
    // Rounding in place, and not by way of float32, rounds once.
    if (std::isfinite(value) && value != 0) {
      const int exponent = std::max(std::ilogb(value), -126);
      value = std::ldexp(std::rint(std::ldexp(value, 7 - exponent)), exponent - 7);
    }
    const auto single = static_cast<float>(value);
    uint32_t word = 0;
    std::memcpy(&word, &single, sizeof word);
    bits = static_cast<uint16_t>(word >> 16);
  }

  explicit operator double() const {
    const uint32_t word = uint32_t{bits} << 16;
    float single = 0;
    std::memcpy(&single, &word, sizeof single);
    return single;
  }
};

/// Unlike a bool, it may hold any byte that a file had.
struct Truth {
  uint8_t byte = 0;

  Truth() = default;
  explicit Truth(double value) : byte(value != 0) {}
  explicit operator double() const { return byte != 0; }
};

template <class Visitor>
void visit(DType dtype, const Visitor& visitor) {
  switch (dtype) {
    case DType::kFloat32:
      return visitor(float{});
    case DType::kFloat64:
      return visitor(double{});
    case DType::kFloat16:
      return visitor(Half{});
    case DType::kUint8:
      return visitor(uint8_t{});
    case DType::kInt32:
      return visitor(int32_t{});
    case DType::kInt8:
      return visitor(int8_t{});
    case DType::kInt64:
      return visitor(int64_t{});
    case DType::kBool:
      return visitor(Truth{});
    case DType::kBfloat16:
      return visitor(Bfloat{});
  }
}

template <class To, class From>
To convert_one(From value) {
  if constexpr (std::is_arithmetic_v<To> && std::is_integral_v<From>) {
    return static_cast<To>(value);
  } else if constexpr (std::is_same_v<From, int64_t> && std::is_same_v<To, Bfloat>) {
    // A double has no room for the low bits. One that stands for them all breaks a tie the same
    // way.
    const bool is_wide = value > (int64_t{1} << 53) || value < -(int64_t{1} << 53);
    return To(static_cast<double>(is_wide && (value & 2047) != 0 ? (value & ~2047) | 2048 : value));
  } else if constexpr (std::is_integral_v<To>) {
    // Casting a real that is out of range is undefined, so saturate at the limits of int64.
    const auto real = static_cast<double>(value);
    if (std::isnan(real)) return 0;
    if (real >= 0x1p63) return static_cast<To>(std::numeric_limits<int64_t>::max());
    return static_cast<To>(static_cast<int64_t>(std::max(real, -0x1p63)));
  } else {
    return static_cast<To>(static_cast<double>(value));
  }
}

}  // namespace

size_t size_of(DType dtype) {
  constexpr std::array<size_t, 9> kSizes = {4, 8, 2, 1, 4, 1, 8, 1, 2};
  return kSizes[static_cast<size_t>(dtype)];
}

const std::vector<std::string>& dtype_names() {
  static const std::vector<std::string> names = {
      "float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool", "bfloat16"};
  return names;
}

const std::string& name_of(DType dtype) { return dtype_names()[static_cast<size_t>(dtype)]; }

DType common_type(DType a, DType b) {
  if (a == b || b == DType::kBool) return a;
  if (a == DType::kBool) return b;
  if (is_real(a) != is_real(b)) return is_real(a) ? a : b;
  if (size_of(a) != size_of(b)) return size_of(a) > size_of(b) ? a : b;
  return is_real(a) ? DType::kFloat32 : DType::kInt32;
}

int64_t last_exact_integer(DType dtype) {
  constexpr std::array<int64_t, 9> kLast = {1 << 24,  int64_t{1} << 53, 2048, UINT8_MAX, INT32_MAX,
                                            INT8_MAX, INT64_MAX,        1,    256};
  return kLast[static_cast<size_t>(dtype)];
}

bool can_hold(DType dtype, double value) {
  if (std::isnan(value)) return is_real(dtype);
  // The largest int64 rounds up to 2^63 on its way back.
  return rounded_to(dtype, value) == value && (is_real(dtype) || value < 0x1p63);
}

double rounded_to(DType dtype, double value) {
  visit(dtype, [&](auto like) { value = static_cast<double>(convert_one<decltype(like)>(value)); });
  return value;
}

void convert(const void* from, DType from_type, void* to, DType to_type, int64_t count) {
  if (count == 0) return;
  if (from_type == to_type) {
    std::memcpy(to, from, static_cast<size_t>(count) * size_of(to_type));
    return;
  }
  visit(from_type, [&](auto source) {
    visit(to_type, [&](auto target) {
      const auto* in = static_cast<const decltype(source)*>(from);
      auto* out = static_cast<decltype(target)*>(to);
      for (int64_t i = 0; i < count; ++i) out[i] = convert_one<decltype(target)>(in[i]);
    });
  });
}

}  // namespace mx
