#include "backend/gpu/kernel_text.h"

#include <cstdlib>

#include "backend/gpu/kernels/common.h"
#include "backend/gpu/kernels/prelude.h"
#include "backend/gpu/runtime.h"
#include "base/text.h"

namespace mx::gpu {
namespace {

template <class Word>
void append_word(std::string& bytes, int64_t value) {
  const auto word = static_cast<Word>(value);
  bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
}

}  // namespace

KernelText& KernelText::include(const std::string& definitions) {
  definitions_ += definitions;
  return *this;
}

KernelText& KernelText::define(const std::string& name, const std::string& value) {
  return include(text("#define ", name, " ", value, "\n"));
}

KernelText& KernelText::use_float64() {
  uses_float64_ = true;
  return include(kernels::kFloat64Prelude);
}

KernelText& KernelText::computes_in(DType dtype) {
  if (dtype == DType::kFloat64) use_float64();
  const std::string type = dtype == DType::kFloat32 ? "float" : name_of(dtype);
  return define("Value", type).define("Total", is_real(dtype) ? type : "uint64");
}

KernelText& KernelText::reads(const std::string& name, Operand operand, const std::string& type) {
  return writes(name, operand, "const " + type);
}

KernelText& KernelText::writes(const std::string& name, Operand operand, const std::string& type) {
  declarations_ += text("BUFFER(", type, ", ", name, "), ");
  bindings_ += text("  BIND(", type, ", ", name, ")\n");
  operands_.push_back(operand);
  return *this;
}

KernelText& KernelText::integer(const std::string& name, int64_t value) {
  fields_ += text("  Index ", name, ";\n");
  add_integer(value);
  return *this;
}

KernelText& KernelText::integers(const std::string& name, const Shape& values) {
  fields_ += text("  Index ", name, "[", values.size(), "];\n");
  for (const int64_t value : values) add_integer(value);
  return *this;
}

KernelText& KernelText::divisor(const std::string& name, int64_t value) {
  fields_ += text("  Divisor ", name, ";\n");
  add_divisor(value);
  return *this;
}

KernelText& KernelText::divisors(const std::string& name, const Shape& values) {
  fields_ += text("  Divisor ", name, "[", values.size(), "];\n");
  for (const int64_t value : values) add_divisor(value);
  return *this;
}

KernelText& KernelText::bits(const std::string& name, uint32_t value) {
  fields_ += text("  Index ", name, ";\n");
  words_.push_back(value);
  return *this;
}

KernelText& KernelText::reaches(int64_t extent) {
  is_wide_ = is_wide_ || extent > kNarrowLimit;
  return *this;
}

void KernelText::add_integer(int64_t value) {
  reaches(std::abs(value));
  words_.push_back(value);
}

// Granlund and Montgomery's division by multiplication. A wide kernel uses only the value.
void KernelText::add_divisor(int64_t value) {
  add_integer(value);
  int shift = 0;
  while ((int64_t{1} << shift) < value) ++shift;
  words_.push_back(is_wide_ ? 0 : (((int64_t{1} << shift) - value) << 32) / value + 1);
  words_.push_back(shift);
}

std::string KernelText::source() const {
  return text("#define GROUP_SIZE ", kGroupSize, "\n#define ITEMS ", kernels::kItems,
              "\n#define WIDE ", is_wide_ ? 1 : 0, kernels::kCommon, definitions_,
              "\ntypedef struct {\n", fields_, "} Parameters;\n\nKERNEL void ", name_, "(",
              declarations_, "const Parameters p) {\n", bindings_, body_, "}\n");
}

std::string KernelText::parameters() const {
  std::string bytes;
  const auto append = is_wide_ ? append_word<uint64_t> : append_word<uint32_t>;
  for (const int64_t word : words_) append(bytes, word);
  return bytes;
}

}  // namespace mx::gpu
