#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/shape.h"

namespace mx::gpu {

/// Memory that is known only when a primitive runs: a place in one of its KernelArgs.
struct Operand {
  enum class Kind { kInput, kOutput, kWorkspace };
  Kind kind = Kind::kWorkspace;
  size_t position = 0;
  size_t offset = 0;

  static Operand input(size_t position) { return {Kind::kInput, position, 0}; }
  static Operand output(size_t position) { return {Kind::kOutput, position, 0}; }

  Operand advanced(int64_t elements, size_t element_bytes = sizeof(float)) const {
    return {kind, position, offset + static_cast<size_t>(elements) * element_bytes};
  }
};

/// One launch: a kernel's source together with its arguments. An argument is declared in the source
/// by the call that gives its value, so the two cannot disagree. Values are not in the source, so
/// one compilation serves every shape.
class KernelText {
 public:
  /// Beyond this, sums of a few positions could overflow 32 bits.
  static constexpr int64_t kNarrowLimit = int64_t{1} << 29;

  KernelText(const std::string& name, const char* body) : name_("mx_" + name), body_(body) {}

  /// Text that goes before the kernel.
  KernelText& include(const std::string& definitions);
  KernelText& define(const std::string& name, const std::string& value);

  /// Lets the text that follows use the type float64, which a device may lack.
  KernelText& use_float64();
  /// Defines Value as this working type, and Total as the type in which to add and multiply it.
  /// For int64 that is unsigned, so that it wraps.
  KernelText& computes_in(DType dtype);

  KernelText& reads(const std::string& name, Operand operand, const std::string& type = "float");
  KernelText& writes(const std::string& name, Operand operand, const std::string& type = "float");

  /// For float32 or bfloat16, which the kernel reaches as floats: by read_NAME(position), or by
  /// write_NAME(position, value).
  KernelText& reads_reals(const std::string& name, Operand operand, DType dtype);
  KernelText& writes_reals(const std::string& name, Operand operand, DType dtype);

  /// Fields of `p`: an Index or a Divisor, or an array of them.
  KernelText& integer(const std::string& name, int64_t value);
  KernelText& integers(const std::string& name, const Shape& values);
  KernelText& divisor(const std::string& name, int64_t value);
  KernelText& divisors(const std::string& name, const Shape& values);
  /// An Index whose low 32 bits are these.
  KernelText& bits(const std::string& name, uint32_t value);

  /// Makes Index 64 bits wide if a position may reach `extent`. Fields are allowed for already.
  KernelText& reaches(int64_t extent);

  const std::string& name() const { return name_; }
  bool uses_float64() const { return uses_float64_; }
  const std::vector<Operand>& operands() const { return operands_; }
  /// All but the prelude.
  std::string source() const;
  /// The bytes of `p`.
  std::string parameters() const;

  /// One kernel for `members` launches of this source. It takes the buffers of each in turn, and
  /// then the first work-group of each, as by index(), followed by the parameters() of each.
  std::string batch_source(size_t members) const;
  /// The bytes of an Index.
  std::string index(int64_t value) const;

 private:
  struct Buffer {
    std::string name;
    std::string type;
  };

  /// All that comes before the kernel's own function.
  std::string preamble() const;
  /// Code that picks this work-group's member, from `first` to before `last`.
  std::string member_search(size_t first, size_t last) const;
  void add_integer(int64_t value);
  void add_divisor(int64_t value);

  std::string name_;
  const char* body_;
  std::string definitions_;
  std::vector<Buffer> buffers_;
  std::string fields_;
  std::vector<Operand> operands_;
  std::vector<int64_t> words_;
  bool is_wide_ = false;
  bool uses_float64_ = false;
};

}  // namespace mx::gpu
