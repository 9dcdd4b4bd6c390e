// A Map of any types, run one step at a time over tiles. Each value has a tile of scratch memory.

#include <array>
#include <cstring>

#include "backend/cpu/sharing.h"
#include "backend/cpu/simd/routines.h"
#include "backend/cpu/typed/formulas.h"
#include "backend/cpu/typed/kernels.h"
#include "base/float_mode.h"
#include "runtime/loop_nest.h"

namespace mx::cpu {
namespace {

/// Writes elements [begin, begin + count) of an input, as if it had the shape of the outputs.
template <class Element>
void expand(const Shape& extents, const Shape& strides, void* buffer, const void* input,
            int64_t begin, int64_t count) {
  auto* to = static_cast<Element*>(buffer);
  const int64_t width = extents.back();
  for (int64_t row = begin / width, column = begin % width; count > 0; ++row, column = 0) {
    const auto* from = static_cast<const Element*>(input) + column * strides.back();
    int64_t rest = row;
    for (size_t axis = extents.size() - 1; axis-- > 0; rest /= extents[axis]) {
      from += rest % extents[axis] * strides[axis];
    }
    const int64_t length = std::min(count, width - column);
    to = strides.back() == 0 ? std::fill_n(to, length, *from) : std::copy_n(from, length, to);
    count -= length;
  }
}

/// Bytes may alias any type.
template <size_t kBytes>
using Element = std::array<std::byte, kBytes>;

auto expansion_for(DType dtype) {
  const size_t bytes = size_of(dtype);
  if (bytes <= 2) return bytes == 1 ? expand<Element<1>> : expand<Element<2>>;
  return bytes == 4 ? expand<Element<4>> : expand<Element<8>>;
}

class TypedMap final : public Kernel {
 public:
  TypedMap(const Map& map, const KernelSpec& spec)
      : size_(element_count(spec.outputs[0].shape)), loops_(map_loops(spec)) {
    for (const TensorType& input : spec.inputs) {
      input_sizes_.push_back(element_count(input.shape));
      add_value(input.dtype, input_sizes_.back() == 1);
    }
    const int first_constant = static_cast<int>(spec.inputs.size());
    const int first_step = first_constant + static_cast<int>(map.constants.size());
    std::vector<int> step_values;
    for (const Map::Step& step : map.steps) {
      std::array<int, 3> args{};
      for (int i = 0; i < 3; ++i) {
        const int reg = step.args[i];
        if (i >= describe(step.fn).arity) {
          args[i] = args[0];
        } else if (reg >= first_constant && reg < first_step) {
          args[i] = add_value(step.dtype, true);
          constants_.emplace_back(args[i], map.constants[reg - first_constant]);
        } else {
          args[i] = converted(reg < first_step ? reg : step_values[reg - first_step], step.dtype);
        }
      }
      step_values.push_back(add_step(step, args));
    }
    for (const int result : map.results) results_.push_back(step_values[result - first_step]);
    const int64_t share = kScratchWords / static_cast<int64_t>(types_.size());
    tile_ = std::min({kMaxTile, share / kMaxLanes * kMaxLanes, round_up(size_, kMaxLanes)});
    tiles_ = SharedRange(ceil_div(size_, tile_), tile_ * 4 * static_cast<int64_t>(types_.size()));
  }

  void run(const KernelArgs& args) override {
    tiles_.run([&](int64_t begin, int64_t end) {
      run_part(args, begin * tile_, std::min(end * tile_, size_));
    });
  }

 private:
  static constexpr int64_t kScratchWords = 4096;
  static constexpr int64_t kMaxTile = 512;
  /// Each argument of a step may need a value of its own.
  static constexpr int kMaxValues = Map::kMaxInputs + 4 * Map::kMaxSteps;
  static_assert(kScratchWords >= kMaxValues * kMaxLanes);

  /// With neither loop, it converts its first argument.
  struct Instruction {
    int result = 0;
    std::array<int, 3> args{};
    MapLoop single = nullptr;
    TypedLoop typed = nullptr;
  };

  int add_value(DType dtype, bool is_scalar) {
    types_.push_back(dtype);
    is_scalar_.push_back(is_scalar);
    return static_cast<int>(types_.size()) - 1;
  }

  Instruction& add_instruction(DType dtype, const std::array<int, 3>& args) {
    const bool is_scalar = is_scalar_[args[0]] && is_scalar_[args[1]] && is_scalar_[args[2]];
    return (is_scalar ? scalar_steps_ : tile_steps_)
        .emplace_back(Instruction{add_value(dtype, is_scalar), args});
  }

  int converted(int value, DType dtype) {
    return types_[value] == dtype ? value : add_instruction(dtype, {value, value, value}).result;
  }

  int add_step(const Map::Step& step, const std::array<int, 3>& args) {
    // An input is copied all the same, since another output may be about to overwrite it.
    const bool is_cast = step.fn == Fn::identity;
    if (is_cast && args[0] >= static_cast<int>(input_sizes_.size())) return args[0];
    Instruction& instruction = add_instruction(step.dtype, args);
    if (is_cast) return instruction.result;
    if (step.dtype == DType::kFloat32) {
      instruction.single = routines().map(step.fn);
    } else {
      instruction.typed = typed_loop(step.fn, step.dtype);
    }
    return instruction.result;
  }

  void run_part(const KernelArgs& args, int64_t begin, int64_t end) const {
    // Left uninitialised: clearing them would cost more than a small kernel does.
    alignas(64) std::array<std::byte, kScratchWords * 8> scratch;
    std::array<const void*, kMaxValues> values;
    const auto room = [&](size_t value) -> void* { return &scratch[value * tile_ * 8]; };
    for (size_t value = 0; value < types_.size(); ++value) values[value] = room(value);
    const int64_t longest = std::min(tile_, end - begin);
    const auto repeat = [&](size_t value, const void* element) {
      expansion_for(types_[value])(all_of_tile_, no_stride_, room(value), element, 0, longest);
    };
    alignas(8) Element<8> element{};
    for (const auto& [value, number] : constants_) {
      convert(&number, DType::kFloat64, &element, types_[value], 1);
      repeat(value, &element);
    }
    for (size_t i = 0; i < input_sizes_.size(); ++i) {
      if (is_scalar_[i]) repeat(i, pointer<char>(args.inputs[i]));
    }
    for (const Instruction& step : scalar_steps_) {
      execute(step, &element, values.data(), 1);
      repeat(step.result, &element);
    }
    for (int64_t at = begin; at < end; at += tile_) {
      const int64_t count = std::min(tile_, end - at);
      for (size_t i = 0; i < input_sizes_.size(); ++i) {
        const char* input = pointer<char>(args.inputs[i]);
        if (input_sizes_[i] == size_) {
          values[i] = input + at * size_of(types_[i]);
        } else if (!is_scalar_[i]) {
          expansion_for(types_[i])(loops_.extents, loops_.strides[i], room(i), input, at, count);
        }
      }
      for (const Instruction& step : tile_steps_) {
        execute(step, room(step.result), values.data(), count);
      }
      for (size_t i = 0; i < results_.size(); ++i) {
        const size_t bytes = size_of(types_[results_[i]]);
        std::memcpy(pointer<char>(args.outputs[i]) + at * bytes, room(results_[i]), count * bytes);
      }
    }
  }

  void execute(const Instruction& step, void* y, const void* const* values, int64_t count) const {
    const auto [a, b, c] = step.args;
    if (step.typed != nullptr) return step.typed(y, values[a], values[b], values[c], count);
    if (step.single == nullptr) return convert(values[a], types_[a], y, types_[step.result], count);
    const auto floats = [&](int value) { return static_cast<const float*>(values[value]); };
    const DenormalMode mode(Denormals::kFlushed);
    step.single(static_cast<float*>(y), floats(a), floats(b), floats(c), count, 0);
  }

  int64_t size_;
  LoopNest loops_;
  Shape all_of_tile_{kMaxTile};
  Shape no_stride_{0};
  std::vector<int64_t> input_sizes_;
  /// Of each value. The inputs come first.
  std::vector<DType> types_;
  std::vector<bool> is_scalar_;
  std::vector<std::pair<int, double>> constants_;
  /// A thread runs these once, on one element, and the others on each tile.
  std::vector<Instruction> scalar_steps_;
  std::vector<Instruction> tile_steps_;
  std::vector<int> results_;
  int64_t tile_ = 0;
  SharedRange tiles_;
};

}  // namespace

std::unique_ptr<Kernel> make_typed_kernel(const Map& op, const KernelSpec& spec) {
  return std::make_unique<TypedMap>(op, spec);
}

}  // namespace mx::cpu
