#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "backend/gpu/families.h"
#include "backend/gpu/kernels/cast.h"
#include "backend/gpu/kernels/elementwise.h"
#include "backend/gpu/registers.h"
#include "base/text.h"
#include "runtime/loop_nest.h"

// Writes a Map as source. The source holds the program, its types and which inputs broadcast, while
// extents, strides and constants are arguments.

namespace mx::gpu {
namespace {

/// A cast is no formula, so it needs no arithmetic in its type. Float32 is always at hand.
bool has_formula(const Map::Step& step) {
  return step.fn != Fn::identity || step.dtype == DType::kFloat32;
}

/// Tells apart the forms that a function or a constant has in each type.
std::string suffix(DType dtype) { return dtype == DType::kFloat32 ? "" : "_" + name_of(dtype); }

/// Defines the functions that the Map applies in one working type, after the `helpers` they call.
void include_formulas(KernelText& kernel, const Map& map, DType dtype, const std::string& type,
                      const char* helpers) {
  std::set<Fn> used;
  for (const Map::Step& step : map.steps) {
    if (step.dtype == dtype && has_formula(step)) used.insert(step.fn);
  }
  // Those of float32 include macros that float64 needs too.
  if (!used.empty() || dtype == DType::kFloat32) kernel.include(helpers);
  for (const Fn fn : used) {
    const ScalarFunction& function = describe(fn);
    std::string parameters = type + " a";
    if (function.arity > 1) parameters += text(", ", type, " b");
    if (function.arity > 2) parameters += text(", ", type, " c");
    kernel.include(text("FUNCTION ", type, " fn_", function.name, suffix(dtype), "(", parameters,
                        ") { return ", is_real(dtype) ? function.formula : integer_formula(fn),
                        "; }\n"));
  }
}

/// Unless all the operands are float32, they are read and written as words. An output may replace
/// an input of another type, and compilers take it that different types never share memory.
bool moves_words(const KernelSpec& spec) {
  const auto is_other = [](const TensorType& type) { return type.dtype != DType::kFloat32; };
  return std::any_of(spec.inputs.begin(), spec.inputs.end(), is_other) ||
         std::any_of(spec.outputs.begin(), spec.outputs.end(), is_other);
}

/// Where LOAD leaves an input.
std::string loaded(const KernelSpec& spec, size_t input) {
  return moves_words(spec) ? text("in.word", input) : text("in.r[", input, "]");
}

/// Declares c0, c1 and so on for position i.
std::string coordinates(KernelText& kernel, const Shape& extents) {
  kernel.divisors("extents", extents);
  std::string code = "Index c0 = i; ";
  for (size_t axis = extents.size() - 1; axis > 0; --axis) {
    code += text("const Index c", axis, " = peel(&c0, p.extents[", axis, "]); ");
  }
  return code;
}

std::string strided_offset(KernelText& kernel, size_t input, const Shape& strides) {
  const std::string field = text("strides", input);
  kernel.integers(field, strides);
  std::string code;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    code += text(axis == 0 ? "" : " + ", "c", axis, " * p.", field, "[", axis, "]");
  }
  return code;
}

void define_load(KernelText& kernel, const KernelSpec& spec, int64_t count) {
  const LoopNest loops = map_loops(spec);
  // Inputs that broadcast alike, as a normalisation's four do, share one offset.
  std::vector<Shape> patterns;
  std::string offsets;
  std::string loads;
  std::string members;
  for (size_t input = 0; input < spec.inputs.size(); ++input) {
    const int64_t size = element_count(spec.inputs[input].shape);
    std::string offset = size == count ? "i" : "0";
    if (size != count && size != 1) {
      const Shape& strides = loops.strides[input];
      const auto pattern = static_cast<size_t>(
          std::find(patterns.begin(), patterns.end(), strides) - patterns.begin());
      offset = text("at", pattern);
      if (pattern == patterns.size()) {
        patterns.push_back(strides);
        offsets +=
            text("const Index ", offset, " = ", strided_offset(kernel, pattern, strides), "; ");
      }
    }
    const std::string type = moves_words(spec) ? word_type(spec.inputs[input].dtype) : "float";
    kernel.reads(text("x", input), Operand::input(input), type);
    members += text(type, " word", input, "; ");
    loads += text(loaded(spec, input), " = x", input, "[", offset, "]; ");
  }
  if (!patterns.empty()) offsets.insert(0, coordinates(kernel, loops.extents));
  if (!moves_words(spec) || spec.inputs.empty()) {
    members = text("float r[", std::max<size_t>(spec.inputs.size(), 1), "]; ");
  }
  kernel.include(text("typedef struct { ", members, "} Inputs;\n"));
  kernel.define("LOAD(in)", offsets + loads);
}

/// The types of the steps that read a register.
std::set<DType> reading_types(const Map& map, int index) {
  std::set<DType> types;
  for (const Map::Step& step : map.steps) {
    if (std::count(step.args.begin(), step.args.begin() + describe(step.fn).arity, index) > 0) {
      types.insert(step.dtype);
    }
  }
  return types;
}

/// Passes a constant to the kernel, already converted, and gives the expression of its word.
std::string constant_word(KernelText& kernel, const std::string& field, double value, DType dtype) {
  std::array<uint32_t, 2> halves{};
  convert(&value, DType::kFloat64, halves.data(), dtype, 1);
  kernel.bits(field, halves[0]);
  if (size_of(dtype) < sizeof halves) return text("(uint32)p.", field);
  kernel.bits(field + "_high", halves[1]);
  return text("((uint64)p.", field, "_high << 32 | (uint32)p.", field, ")");
}

void define_compute(KernelText& kernel, const Map& map, const KernelSpec& spec,
                    Registers& registers) {
  std::string code;
  const auto assign = [&](const std::string& name, DType dtype, const std::string& value) {
    code += text("const ", registers.type(dtype), " r", name, " = ", value, "; ");
  };
  // Of each register. A constant has none, but a copy in each type that reads it.
  std::vector<std::optional<DType>> types;
  for (const TensorType& input : spec.inputs) {
    const std::string value = loaded(spec, types.size());
    assign(text(types.size()), input.dtype,
           moves_words(spec) ? registers.from_word(value, input.dtype) : value);
    types.emplace_back(input.dtype);
  }
  for (const double constant : map.constants) {
    for (const DType dtype : reading_types(map, static_cast<int>(types.size()))) {
      const std::string name = text(types.size(), suffix(dtype));
      assign(name, dtype,
             registers.from_word(constant_word(kernel, "constant" + name, constant, dtype), dtype));
    }
    types.emplace_back();
  }
  for (const Map::Step& step : map.steps) {
    const ScalarFunction& function = describe(step.fn);
    std::string arguments;
    for (int i = 0; i < function.arity; ++i) {
      const int index = step.args[static_cast<size_t>(i)];
      const std::optional<DType> from = types[static_cast<size_t>(index)];
      if (i > 0) arguments += ", ";
      arguments += from ? registers.converted(text("r", index), *from, step.dtype)
                        : text("r", index, suffix(step.dtype));
    }
    assign(text(types.size()), step.dtype,
           has_formula(step) ? text("fn_", function.name, suffix(step.dtype), "(", arguments, ")")
                             : arguments);
    types.emplace_back(step.dtype);
  }
  for (size_t output = 0; output < map.results.size(); ++output) {
    const DType dtype = spec.outputs[output].dtype;
    const std::string result = text("r", map.results[output]);
    kernel.writes(text("y", output), Operand::output(output),
                  moves_words(spec) ? word_type(dtype) : "float");
    code += text("y", output,
                 "[i] = ", moves_words(spec) ? registers.to_word(result, dtype) : result, "; ");
  }
  kernel.define("COMPUTE(in)", code);
}

}  // namespace

void add_steps(Plan& plan, const Map& map, const KernelSpec& spec) {
  const int64_t count = element_count(spec.outputs[0].shape);
  KernelText kernel("map", kernels::kMap);
  kernel.integer("count", count);
  if (std::any_of(map.steps.begin(), map.steps.end(), [](const Map::Step& step) {
        return step.dtype == DType::kFloat64 && has_formula(step);
      })) {
    kernel.use_float64();
  }
  include_formulas(kernel, map, DType::kFloat32, "float", kernels::kFormulaFunctions);
  include_formulas(kernel, map, DType::kFloat64, "float64", kernels::kFloat64FormulaFunctions);
  include_formulas(kernel, map, DType::kInt64, "int64", kernels::kIntegerFormulaFunctions);
  define_load(kernel, spec, count);
  Registers registers(kernel.uses_float64());
  define_compute(kernel, map, spec, registers);
  if (registers.needs_cast_functions()) kernel.include(kernels::kCastFunctions);
  plan.launch_items(kernel, count);
}

}  // namespace mx::gpu
