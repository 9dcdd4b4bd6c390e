#include "backend/gpu/kernel_text.h"

#include <cstdlib>

#include "backend/gpu/kernels/bfloat16.h"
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
  buffers_.push_back({name, type});
  operands_.push_back(operand);
  return *this;
}

KernelText& KernelText::reads_reals(const std::string& name, Operand operand, DType dtype) {
  const std::string macro = text("read_", name, "(at)");
  if (dtype == DType::kFloat32) return reads(name, operand).define(macro, name + "[at]");
  reads(name, operand, "uint16").include(kernels::kBfloat16Functions);
  return define(macro, text("from_bfloat16(", name, "[at])"));
}

KernelText& KernelText::writes_reals(const std::string& name, Operand operand, DType dtype) {
  const std::string macro = text("write_", name, "(at, real)");
  if (dtype == DType::kFloat32) return writes(name, operand).define(macro, name + "[at] = real");
  writes(name, operand, "uint16").include(kernels::kBfloat16Functions);
  return define(macro, name + "[at] = to_bfloat16(real)");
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

std::string KernelText::preamble() const {
  return text("#define GROUP_SIZE ", kGroupSize, "\n#define ITEMS ", kernels::kItems,
              "\n#define WIDE ", is_wide_ ? 1 : 0, kernels::kCommon, definitions_,
              "\ntypedef struct {\n", fields_, "} Parameters;\n\n");
}

std::string KernelText::source() const {
  std::string declarations;
  std::string bindings;
  for (const auto& [name, type] : buffers_) {
    declarations += text("BUFFER(", type, ", ", name, "), ");
    bindings += text("  BIND(", type, ", ", name, ")\n");
  }
  return text(preamble(), "KERNEL void ", name_, "(", declarations, "const Parameters p) {\n",
              bindings, body_, "}\n");
}

// A tree of branches with constant positions, since CUDA's compiler answers a variable position by
// copying all the parameters to each thread's own memory.
// NOLINTNEXTLINE(misc-no-recursion): its depth is the logarithm of the members.
std::string KernelText::member_search(size_t first, size_t last) const {
  if (last - first > 1) {
    const size_t middle = (first + last) / 2;
    return text("if ((Index)GROUP < batch.first_groups[", middle, "]) {\n",
                member_search(first, middle), "} else {\n", member_search(middle, last), "}\n");
  }
  std::string code =
      text("p = batch.members[", first, "]; first_group = batch.first_groups[", first, "];\n");
  for (const auto& [name, type] : buffers_) {
    const std::string own = text(name, "_of_", first);
    code += text("BIND(", type, ", ", own, ") ", name, " = ", own, ";\n");
  }
  return code;
}

std::string KernelText::batch_source(size_t members) const {
  std::string declarations;
  for (size_t member = 0; member < members; ++member) {
    for (const auto& [name, type] : buffers_) {
      declarations += text("BUFFER(", type, ", ", name, "_of_", member, "), ");
    }
  }
  std::string variables = "Parameters p;\nIndex first_group;\n";
  for (const auto& [name, type] : buffers_) variables += text("GLOBAL ", type, "* ", name, ";\n");
  // The body sees the buffers, the `p` and the GROUP of one member's own launch.
  return text(preamble(), "typedef struct { Index first_groups[", members, "]; Parameters members[",
              members, "]; } Batch;\n\nKERNEL void ", name_, "(", declarations,
              "const Batch batch) {\n", variables, member_search(0, members),
              "const Index own_group = (Index)GROUP - first_group;\n"
              "#undef GROUP\n#define GROUP own_group\n",
              body_, "}\n");
}

std::string KernelText::index(int64_t value) const {
  std::string bytes;
  (is_wide_ ? append_word<uint64_t> : append_word<uint32_t>)(bytes, value);
  return bytes;
}

std::string KernelText::parameters() const {
  std::string bytes;
  for (const int64_t word : words_) bytes += index(word);
  return bytes;
}

}  // namespace mx::gpu
