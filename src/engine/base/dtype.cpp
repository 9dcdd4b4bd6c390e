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
  }
}

template <class To, class From>
To convert_one(From value) {
  if constexpr (std::is_integral_v<To> && std::is_integral_v<From>) {
    return static_cast<To>(value);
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
  constexpr std::array<size_t, 7> kSizes = {4, 8, 2, 1, 4, 1, 8};
  return kSizes[static_cast<size_t>(dtype)];
}

const std::vector<std::string>& dtype_names() {
  static const std::vector<std::string> names = {"float32", "float64", "float16", "uint8",
                                                 "int32",   "int8",    "int64"};
  return names;
}

const std::string& name_of(DType dtype) { return dtype_names()[static_cast<size_t>(dtype)]; }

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
