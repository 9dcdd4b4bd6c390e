#pragma once

#include <string>

#include "base/dtype.h"

namespace mx::gpu {

/// "uint32" and so on: the kernels' type for the bits of an element.
std::string word_type(DType dtype);

/// Writes the expressions by which a Map's source holds and converts values of each type.
///
/// A device may lack float64, and all lack the 16-bit reals. Those are held as their bits, and
/// converted by integer arithmetic.
class Registers {
 public:
  explicit Registers(bool computes_float64) : computes_float64_(computes_float64) {}

  std::string type(DType dtype) const;
  std::string from_word(const std::string& word, DType dtype) const;
  std::string to_word(const std::string& value, DType dtype) const;
  /// As mx::convert() does it.
  std::string converted(const std::string& value, DType from, DType to);

  /// Whether an expression so far calls kCastFunctions.
  bool needs_cast_functions() const { return needs_cast_functions_; }
  /// The same for kBfloat16Functions.
  bool needs_bfloat16_functions() const { return needs_bfloat16_functions_; }

 private:
  bool is_held_as_bits(DType dtype) const;

  bool computes_float64_;
  bool needs_cast_functions_ = false;
  bool needs_bfloat16_functions_ = false;
};

}  // namespace mx::gpu
