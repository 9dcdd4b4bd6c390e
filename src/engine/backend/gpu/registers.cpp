#include "backend/gpu/registers.h"

#include "base/text.h"

namespace mx::gpu {
namespace {

/// A type as kCastFunctions takes it: its width, and the bits of its fraction.
std::string format_of(DType dtype) {
  int fraction = 0;
  if (dtype == DType::kBfloat16) fraction = 7;
  if (dtype == DType::kFloat16) fraction = 10;
  if (dtype == DType::kFloat32) fraction = 23;
  if (dtype == DType::kFloat64) fraction = 52;
  return text(8 * size_of(dtype), ", ", fraction);
}

}  // namespace

std::string word_type(DType dtype) { return text("uint", 8 * size_of(dtype)); }

bool Registers::is_held_as_bits(DType dtype) const {
  return dtype == DType::kFloat64 ? !computes_float64_ : is_real(dtype) && size_of(dtype) == 2;
}

std::string Registers::type(DType dtype) const {
  if (is_held_as_bits(dtype) || dtype == DType::kBool) return word_type(dtype);
  if (dtype == DType::kFloat32) return "float";
  return dtype == DType::kInt32 ? "int" : name_of(dtype);
}

std::string Registers::from_word(const std::string& word, DType dtype) const {
  if (dtype == DType::kBool) return text("(uint8)(", word, " != 0)");
  if (is_real(dtype) && !is_held_as_bits(dtype)) return text(type(dtype), "_from_bits(", word, ")");
  return text("(", type(dtype), ")", word);
}

std::string Registers::to_word(const std::string& value, DType dtype) const {
  if (is_real(dtype) && !is_held_as_bits(dtype)) {
    return text("bits_of_", type(dtype), "(", value, ")");
  }
  return text("(", word_type(dtype), ")", value);
}

std::string Registers::converted(const std::string& value, DType from, DType to) {
  if (from == to) return value;
  if (to == DType::kBool) {
    // Shifting drops the sign, which leaves nothing of either zero.
    return from_word(is_held_as_bits(from) ? text("(", type(from), ")(", value, " << 1)") : value,
                     to);
  }
  // The language leaves the cast of a real to an integer undefined when it is out of range.
  if (!is_held_as_bits(from) && !is_held_as_bits(to) && (is_real(to) || !is_real(from))) {
    return text("(", type(to), ")", value);
  }
  const bool widens = from == DType::kBfloat16 && to == DType::kFloat32;
  if (widens || (from == DType::kFloat32 && to == DType::kBfloat16)) {
    needs_bfloat16_functions_ = true;
    return text(widens ? "from_bfloat16(" : "to_bfloat16(", value, ")");
  }
  needs_cast_functions_ = true;
  const bool is_signed = from != DType::kUint8 && from != DType::kBool;
  const std::string number = text("decode(", to_word(value, from), ", ", format_of(from),
                                  is_signed ? ", true)" : ", false)");
  return from_word(text("(", word_type(to), ")",
                        is_real(to) ? text("encode_real(", number, ", ", format_of(to), ")")
                                    : text("encode_integer(", number, ")")),
                   to);
}

}  // namespace mx::gpu
