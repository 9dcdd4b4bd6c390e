#include "backend/gpu/map_writer.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "backend/gpu/families.h"
#include "backend/gpu/kernels/bfloat16.h"
#include "backend/gpu/kernels/cast.h"
#include "backend/gpu/kernels/elementwise.h"
#include "backend/gpu/kernels/window.h"
#include "base/text.h"
#include "runtime/loop_nest.h"

namespace mx::gpu {
namespace {

/// A cast is no formula, so it needs no arithmetic in its type. Float32 is always at hand.
bool has_formula(const Map::Step& step) {
  return step.fn != Fn::identity || step.dtype == DType::kFloat32;
}

/// Tells apart the forms that a function or a constant has in each type.
std::string suffix(DType dtype) { return dtype == DType::kFloat32 ? "" : "_" + name_of(dtype); }

/// Defines the functions that the steps apply in one working type, after the `helpers` they call.
void include_formulas(KernelText& kernel, const std::vector<Map::Step>& steps, DType dtype,
                      const std::string& type, const char* helpers) {
  std::set<Fn> used;
  for (const Map::Step& step : steps) {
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

using Form = MapOperand::Form;

bool has_form(const std::vector<MapOperand>& operands, Form form) {
  return std::any_of(operands.begin(), operands.end(),
                     [form](const MapOperand& operand) { return operand.form == form; });
}

/// Unless all the operands are plain float32, they are read and written as words. An output may
/// replace an input of another type, and compilers take it that different types never share memory.
bool moves_words(const PlacedMap& placed) {
  const KernelSpec& spec = placed.spec;
  if (placed.unpooling || has_form(placed.inputs, Form::kSigns) ||
      has_form(placed.outputs, Form::kSigns)) {
    return true;
  }
  const auto is_other = [](const TensorType& type) { return type.dtype != DType::kFloat32; };
  return std::any_of(spec.inputs.begin(), spec.inputs.end(), is_other) ||
         std::any_of(spec.outputs.begin(), spec.outputs.end(), is_other);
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

bool computes_float64(const std::vector<PlacedMap>& maps) {
  for (const PlacedMap& placed : maps) {
    for (const Map::Step& step : placed.map().steps) {
      if (step.dtype == DType::kFloat64 && has_formula(step)) return true;
    }
  }
  return false;
}

/// The macros of one Map.
class MapText {
 public:
  MapText(KernelText& kernel, const PlacedMap& placed, const std::string& prefix, int width)
      : kernel_(kernel),
        placed_(placed),
        spec_(placed.spec),
        prefix_(prefix),
        is_packed_(width > 1),
        moves_words_(moves_words(placed)),
        loops_(map_loops(spec_)) {}

  void define_load() {
    const int64_t count = element_count(spec_.outputs[0].shape);
    // Inputs that broadcast alike, as a normalisation's four do, share one offset.
    std::vector<Shape> patterns;
    std::string offsets;
    std::string loads;
    std::string members;
    for (size_t input = 0; input < spec_.inputs.size(); ++input) {
      if (placed_.inputs[input].form != Form::kPlain) {
        loads += load_compact(input, members);
        continue;
      }
      const int64_t size = element_count(spec_.inputs[input].shape);
      std::string offset = size == count ? "i" : "0";
      if (size != count && size != 1) {
        const Shape& strides = loops_.strides[input];
        const auto pattern = static_cast<size_t>(
            std::find(patterns.begin(), patterns.end(), strides) - patterns.begin());
        offset = text("at", pattern);
        if (pattern == patterns.size()) {
          patterns.push_back(strides);
          offsets += text("const Index ", offset, " = ", strided_offset(pattern, strides), "; ");
        }
      }
      const std::string type = memory_type(spec_.inputs[input].dtype);
      const std::string name = text(prefix_, "x", input);
      kernel_.reads(name, placed_.inputs[input].place, type);
      members += text(type, " word", input, is_pack(input) ? "[8]; " : "; ");
      loads += is_pack(input) ? text("load_pack(", loaded(input), ", ", name, " + ", offset, "); ")
                              : text(loaded(input), " = ", name, "[", offset, "]; ");
    }
    if (!patterns.empty()) offsets.insert(0, coordinates());
    if (!moves_words_ || spec_.inputs.empty()) {
      members = text("float r[", std::max<size_t>(spec_.inputs.size(), 1), "]; ");
    }
    kernel_.include(text("typedef struct { ", members, "} ", prefix_, "Inputs;\n"));
    kernel_.define(prefix_ + "LOAD(in)", offsets + loads);
  }

  void define_compute(Registers& registers) {
    const Map& map = placed_.map();
    std::string code = steps(registers);
    std::string packs;
    std::string stores;
    for (size_t output = 0; output < map.results.size(); ++output) {
      const std::string result = text("r", map.results[output]);
      if (output >= placed_.outputs.size()) {
        code += text("terms[k][", output - placed_.outputs.size(), is_packed_ ? "][l]" : "][0]",
                     " = ", result, "; ");
        continue;
      }
      const DType dtype = spec_.outputs[output].dtype;
      const std::string name = text(prefix_, "y", output);
      if (placed_.outputs[output].form == Form::kSigns) {
        kernel_.writes(name, placed_.outputs[output].place, "uint8");
        packs += text("uint32 signs", output, " = 0; ");
        code += text("signs", output, " |= (uint32)(", result, " > 0.0f) << l; ");
        stores += text(name, "[i >> 3] = (uint8)signs", output, "; ");
        continue;
      }
      kernel_.writes(name, placed_.outputs[output].place, memory_type(dtype));
      code += text(is_packed_ ? text("pack", output, "[l]") : name + "[i]", " = ",
                   moves_words_ ? registers.to_word(result, dtype) : result, "; ");
      packs += text(memory_type(dtype), " pack", output, "[8]; ");
      stores += text("store_pack(", name, " + i, pack", output, "); ");
    }
    kernel_.define(prefix_ + "COMPUTE(in)",
                   is_packed_ ? text(packs, "FOR_PACK(l) { ", code, "} ", stores) : code);
  }

 private:
  std::string memory_type(DType dtype) const { return moves_words_ ? word_type(dtype) : "float"; }

  /// Otherwise one element serves the whole pack.
  bool is_pack(size_t input) const { return is_packed_ && loops_.strides[input].back() != 0; }

  /// Where LOAD leaves an input.
  std::string loaded(size_t input) const {
    return moves_words_ ? text("in.word", input) : text("in.r[", input, "]");
  }

  /// Adds the member for an input that is not plain, and gives the code that loads it.
  std::string load_compact(size_t input, std::string& members) {
    const MapOperand& operand = placed_.inputs[input];
    if (operand.form == Form::kSigns) {
      const std::string name = text(prefix_, "x", input);
      kernel_.reads(name, operand.place, "uint8");
      members += text("uint32 word", input, "; ");
      return text(loaded(input), " = (uint32)", name, "[i >> 3] >> (i & 7); ");
    }
    const Unpooling& unpooling = placed_.unpooling.value();
    add_maximum_fields(kernel_, unpooling.pool, is_packed_, unpooling.dtype);
    kernel_.include(kernels::kUnpooling)
        .reads("pooled", operand.place, "Word")
        .reads("taps", unpooling.taps, "Taps");
    members += text("float word", input, "[POOL_WIDTH]; ");
    return text("UNPOOL(", loaded(input), ") ");
  }

  /// The expression of one element of an input.
  std::string element_of(size_t input, Registers& registers) const {
    const Form form = placed_.inputs[input].form;
    const char* lane = is_packed_ ? "l" : "0";
    if (form == Form::kSigns) return text("(float)(", loaded(input), " >> ", lane, " & 1u)");
    if (form == Form::kPooled) return text(loaded(input), "[", lane, "]");
    const std::string word = text(loaded(input), is_pack(input) ? "[l]" : "");
    return moves_words_ ? registers.from_word(word, spec_.inputs[input].dtype) : word;
  }

  /// Declares c0, c1 and so on for position i.
  std::string coordinates() {
    kernel_.divisors(prefix_ + "extents", loops_.extents);
    std::string code = "Index c0 = i; ";
    for (size_t axis = loops_.extents.size() - 1; axis > 0; --axis) {
      code += text("const Index c", axis, " = peel(&c0, p.", prefix_, "extents[", axis, "]); ");
    }
    return code;
  }

  std::string strided_offset(size_t pattern, const Shape& strides) {
    const std::string field = text(prefix_, "strides", pattern);
    kernel_.integers(field, strides);
    std::string code;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      code += text(axis == 0 ? "" : " + ", "c", axis, " * p.", field, "[", axis, "]");
    }
    return code;
  }

  /// Declares the registers r0, r1 and so on for one element.
  std::string steps(Registers& registers) {
    const Map& map = placed_.map();
    std::string code;
    const auto assign = [&](const std::string& name, DType dtype, const std::string& value) {
      code += text("const ", registers.type(dtype), " r", name, " = ", value, "; ");
    };
    // Of each register. A constant has none, but a copy in each type that reads it.
    std::vector<std::optional<DType>> types;
    for (const TensorType& input : spec_.inputs) {
      assign(text(types.size()), input.dtype, element_of(types.size(), registers));
      types.emplace_back(input.dtype);
    }
    for (const double constant : map.constants) {
      for (const DType dtype : reading_types(map, static_cast<int>(types.size()))) {
        const std::string name = text(types.size(), suffix(dtype));
        const std::string field = text(prefix_, "constant", name);
        assign(name, dtype,
               registers.from_word(constant_word(kernel_, field, constant, dtype), dtype));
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
    return code;
  }

  KernelText& kernel_;
  const PlacedMap& placed_;
  const KernelSpec& spec_;
  const std::string& prefix_;
  bool is_packed_;
  bool moves_words_;
  LoopNest loops_;
};

}  // namespace

int map_width(const PlacedMap& placed) {
  const KernelSpec& spec = placed.spec;
  if (placed.unpooling && placed.unpooling->pool.channels % kernels::kPack != 0) return 1;
  bool gains = has_form(placed.outputs, Form::kSigns);
  for (const auto* operands : {&spec.inputs, &spec.outputs}) {
    for (const TensorType& type : *operands) {
      if (type.dtype != DType::kBfloat16 && type.dtype != DType::kFloat32) return 1;
      gains = gains || type.dtype == DType::kBfloat16;
    }
  }
  return gains && map_loops(spec).extents.back() % kernels::kPack == 0 ? kernels::kPack : 1;
}

MapWriter::MapWriter(KernelText& kernel, const std::vector<PlacedMap>& maps)
    : kernel_(kernel), registers_(computes_float64(maps)) {
  if (computes_float64(maps)) kernel.use_float64();
  std::vector<Map::Step> steps;
  for (const PlacedMap& placed : maps) {
    steps.insert(steps.end(), placed.map().steps.begin(), placed.map().steps.end());
  }
  include_formulas(kernel, steps, DType::kFloat32, "float", kernels::kFormulaFunctions);
  include_formulas(kernel, steps, DType::kFloat64, "float64", kernels::kFloat64FormulaFunctions);
  include_formulas(kernel, steps, DType::kInt64, "int64", kernels::kIntegerFormulaFunctions);
}

void MapWriter::write(const PlacedMap& placed, const std::string& prefix, int width) {
  if (width > 1) kernel_.include(kernels::kPackFunctions);
  MapText macros(kernel_, placed, prefix, width);
  macros.define_load();
  macros.define_compute(registers_);
}

void MapWriter::finish() {
  if (registers_.needs_cast_functions()) kernel_.include(kernels::kCastFunctions);
  if (registers_.needs_bfloat16_functions()) kernel_.include(kernels::kBfloat16Functions);
}

}  // namespace mx::gpu
