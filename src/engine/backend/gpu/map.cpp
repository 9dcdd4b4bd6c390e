#include <algorithm>
#include <cstring>
#include <set>

#include "backend/gpu/families.h"
#include "backend/gpu/kernels/elementwise.h"
#include "base/text.h"
#include "runtime/loop_nest.h"

// Writes a Map as source. The source holds the program and which inputs broadcast, while extents,
// strides and constants are arguments.

namespace mx::gpu {
namespace {

void include_formulas(KernelText& kernel, const Map& map) {
  static constexpr const char* kParameters[] = {"float a", "float a, float b",
                                                "float a, float b, float c"};
  std::set<Fn> used;
  for (const Map::Step& step : map.steps) used.insert(step.fn);
  kernel.include(kernels::kFormulaFunctions);
  for (const Fn fn : used) {
    const ScalarFunction& function = describe(fn);
    kernel.include(text("FUNCTION float fn_", function.name, "(", kParameters[function.arity - 1],
                        ") { return ", function.formula, "; }\n"));
  }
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
    kernel.reads(text("x", input), Operand::input(input));
    loads += text("in.r[", input, "] = x", input, "[", offset, "]; ");
  }
  if (!patterns.empty()) offsets.insert(0, coordinates(kernel, loops.extents));
  kernel.include(
      text("typedef struct { float r[", std::max<size_t>(spec.inputs.size(), 1), "]; } Inputs;\n"));
  kernel.define("LOAD(in)", offsets + loads);
}

void define_compute(KernelText& kernel, const Map& map, size_t input_count) {
  std::string code;
  size_t registers = 0;
  const auto assign = [&](const std::string& value) {
    code += text("const float r", registers++, " = ", value, "; ");
  };
  for (size_t input = 0; input < input_count; ++input) assign(text("in.r[", input, "]"));
  for (const float constant : map.constants) {
    const std::string field = text("constant", registers);
    uint32_t bits = 0;
    std::memcpy(&bits, &constant, sizeof bits);
    kernel.bits(field, bits);
    assign(text("float_from_bits((uint32)p.", field, ")"));
  }
  for (const Map::Step& step : map.steps) {
    const ScalarFunction& function = describe(step.fn);
    std::string call = text("fn_", function.name, "(r", step.args[0]);
    for (int i = 1; i < function.arity; ++i) call += text(", r", step.args[static_cast<size_t>(i)]);
    assign(call + ")");
  }
  for (size_t output = 0; output < map.results.size(); ++output) {
    kernel.writes(text("y", output), Operand::output(output));
    code += text("y", output, "[i] = r", map.results[output], "; ");
  }
  kernel.define("COMPUTE(in)", code);
}

}  // namespace

void add_steps(Plan& plan, const Map& map, const KernelSpec& spec) {
  const int64_t count = element_count(spec.outputs[0].shape);
  KernelText kernel("map", kernels::kMap);
  kernel.integer("count", count);
  include_formulas(kernel, map);
  define_load(kernel, spec, count);
  define_compute(kernel, map, spec.inputs.size());
  plan.launch_items(kernel, count);
}

}  // namespace mx::gpu
