// Chooses the float32 values that are kept in bfloat16. Arithmetic stays in float32, so the only
// changes are in what products multiply, and in what reaches memory between them.

#include <algorithm>
#include <map>
#include <utility>

#include "graph/editing.h"
#include "graph/rewrites.h"

namespace mx {
namespace {

using Instruction = Computation::Instruction;

/// A shorter product gains nothing, and is often one of coordinates, which need their digits.
constexpr int64_t kLeastDepth = 8;

template <class... Families>
bool is_one_of(const Instruction& instruction) {
  return (std::holds_alternative<Families>(instruction.primitive) || ...);
}

template <class Test>
bool all(const std::vector<int>& values, const Test& test) {
  return std::all_of(values.begin(), values.end(), test);
}

class MixedPrecision {
 public:
  explicit MixedPrecision(Computation& computation)
      : computation_(computation),
        is_stored_(stored_values(computation)),
        leads_to_product_(computation.values.size()),
        needs_digits_(is_stored_),
        is_narrowed_(computation.values.size()) {}

  void run() {
    auto& instructions = computation_.instructions;
    std::for_each(instructions.rbegin(), instructions.rend(),
                  [&](const Instruction& instruction) { note_uses(instruction); });
    for (Instruction& instruction : std::exchange(instructions, {})) {
      choose_types(instruction);
      instructions.push_back(instruction);
      // At once, so that a gradient can be sent to other devices as early as in float32.
      for (const int output : instruction.outputs) {
        if (is_stored_[output]) widened(output, instruction);
      }
    }
    for (Computation::Store& store : computation_.stores) {
      const int root = computation_.root(store.value);
      if (is_narrowed_[root]) store.value = casts_.at(root);
    }
    for (Computation::Value& value : computation_.values) {
      if (value.root >= 0) value.type.dtype = dtype_of(value.root);
    }
    remove_emptied(computation_);
  }

 private:
  DType dtype_of(int value) const {
    return computation_.values[computation_.root(value)].type.dtype;
  }
  bool is_narrowed(int value) const { return is_narrowed_[computation_.root(value)]; }
  bool writes_float32(const Instruction& instruction) const {
    return dtype_of(instruction.outputs[0]) == DType::kFloat32;
  }

  bool is_product(const Instruction& instruction) const {
    const auto* product = std::get_if<MatMul>(&instruction.primitive);
    return writes_float32(instruction) &&
           (product != nullptr ? product->k >= kLeastDepth : is_one_of<Convolution>(instruction));
  }

  /// Whether it only moves numbers, and only products read them.
  bool copies_factors(const Instruction& instruction) const {
    return is_one_of<Rearrange>(instruction) && writes_float32(instruction) &&
           all(instruction.outputs, [&](int output) { return !needs_digits_[output]; });
  }

  /// Its readers have been noted already.
  void note_uses(const Instruction& instruction) {
    const std::vector<int>& outputs = instruction.outputs;
    // What a stored result is made from directly, such as an output's scores, is not rounded.
    const bool passes_on = is_one_of<Map, Rearrange, Pool, PoolGradient>(instruction) &&
                           all(outputs, [&](int output) { return !is_stored_[output]; }) &&
                           !all(outputs, [&](int output) { return !leads_to_product_[output]; });
    const bool rounds = is_product(instruction) || copies_factors(instruction);
    for (const int input : instruction.inputs) {
      const int root = computation_.root(input);
      if (rounds || passes_on) leads_to_product_[root] = true;
      if (!rounds) needs_digits_[root] = true;
    }
  }

  /// A copy of the value in its other type, made for `reader` unless there is one.
  int cast(int root, DType dtype, const Instruction& reader) {
    const auto [found, is_new] = casts_.try_emplace(root);
    if (is_new) {
      found->second = add_value(computation_, {computation_.values[root].type.shape, dtype});
      computation_.instructions.push_back({Map{{}, {{Fn::identity, {0}, dtype}}, {1}},
                                           {root},
                                           {found->second},
                                           reader.phase,
                                           reader.label});
    }
    return found->second;
  }

  int widened(int value, const Instruction& reader) {
    return is_narrowed(value) ? cast(computation_.root(value), DType::kFloat32, reader) : value;
  }

  void narrow_inputs(Instruction& instruction) {
    for (int& input : instruction.inputs) {
      if (!is_narrowed(input))
        input = cast(computation_.root(input), DType::kBfloat16, instruction);
    }
  }

  void narrow(int output) {
    is_narrowed_[output] = true;
    computation_.values[output].type.dtype = DType::kBfloat16;
  }

  /// A result is an activation if all the arrays of its size that it comes from are. So a sum with
  /// a float32 array, such as a weight or a transformer's residual stream, stays float32.
  void choose_map_types(Instruction& instruction) {
    const int64_t count = count_of(computation_, instruction.outputs[0]);
    bool reads_narrowed = false;
    bool reads_others = false;
    for (const int input : instruction.inputs) {
      if (count_of(computation_, input) < count) continue;
      (is_narrowed(input) ? reads_narrowed : reads_others) = true;
    }
    Map& map = std::get<Map>(instruction.primitive);
    for (size_t i = 0; i < map.results.size(); ++i) {
      const int output = instruction.outputs[i];
      const bool is_activation = reads_narrowed && !reads_others && !is_stored_[output];
      if (dtype_of(output) != DType::kFloat32 || !leads_to_product_[output] ||
          (needs_digits_[output] && !is_activation) || map.steps.size() >= Map::kMaxSteps) {
        continue;
      }
      const size_t result = instruction.inputs.size() + map.constants.size() + map.steps.size();
      map.steps.push_back({Fn::identity, {map.results[i]}, DType::kBfloat16});
      map.results[i] = static_cast<int>(result);
      narrow(output);
    }
  }

  bool narrows_copy(const Instruction& instruction) const {
    const int64_t count = count_of(computation_, instruction.outputs[0]);
    // A slice of a larger array is rounded after it has been cut out.
    return is_one_of<Rearrange>(instruction) && all(instruction.inputs, [&](int input) {
             return is_narrowed(input) ||
                    (copies_factors(instruction) && count_of(computation_, input) <= count);
           });
  }

  static bool reads_both_types(const Instruction& instruction) {
    const auto* reduction = std::get_if<Reduce>(&instruction.primitive);
    return reduction != nullptr ? reduction->kind == Reduce::Kind::kSum
                                : is_one_of<Moments, CenteredSums>(instruction);
  }

  void choose_types(Instruction& instruction) {
    const int first = instruction.outputs[0];
    if (is_one_of<Map>(instruction)) {
      choose_map_types(instruction);
    } else if (is_product(instruction)) {
      narrow_inputs(instruction);
      // cuDNN's fast kernels write the type that they read.
      if (is_one_of<Convolution>(instruction) || (leads_to_product_[first] && !is_stored_[first])) {
        narrow(first);
      }
    } else if (narrows_copy(instruction)) {
      narrow_inputs(instruction);
      for (const int output : instruction.outputs) narrow(output);
    } else if (is_one_of<Pool, PoolGradient>(instruction)) {
      // A maximum must still equal its input, so it is never rounded unless that is.
      if (is_narrowed(instruction.inputs[0]) && leads_to_product_[first] && !is_stored_[first]) {
        narrow(first);
      }
    } else if (!reads_both_types(instruction)) {
      for (int& input : instruction.inputs) input = widened(input, instruction);
    }
  }

  Computation& computation_;
  /// These four are for the values that there were at the start, and not for views.
  std::vector<bool> is_stored_;
  std::vector<bool> leads_to_product_;
  /// Whether it has a reader that would not round it anyway.
  std::vector<bool> needs_digits_;
  std::vector<bool> is_narrowed_;
  std::map<int, int> casts_;
};

}  // namespace

void mix_precision(Computation& computation) { MixedPrecision(computation).run(); }

}  // namespace mx
