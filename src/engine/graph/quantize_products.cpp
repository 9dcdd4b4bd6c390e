#include <algorithm>
#include <cstdint>
#include <vector>

#include "graph/editing.h"
#include "graph/rewrites.h"

namespace mx {
namespace {

using Instruction = Computation::Instruction;

/// With fewer inputs or outputs, rounding costs about what it saves. The number of rows plays no
/// part, so that a sample's result does not depend on the size of its batch.
constexpr int64_t kLeastExtent = 64;

/// The user's own columns may be in different units, and one scale for a whole row would round the
/// small ones away. Features that a layer has made are on comparable scales.
enum class Content : uint8_t { kWeights, kColumns, kFeatures };

template <class... Families>
bool is_one_of(const Primitive& primitive) {
  return (std::holds_alternative<Families>(primitive) || ...);
}

Content content_of_outputs(const Primitive& primitive, const std::vector<Content>& inputs) {
  if (is_one_of<MatMul, Convolution, Recurrent, Attention>(primitive)) return Content::kFeatures;
  // Looking up rows of weights is an embedding.
  if (is_one_of<Gather>(primitive)) {
    return inputs[0] == Content::kColumns ? Content::kColumns : Content::kFeatures;
  }
  return inputs.empty() ? Content::kWeights : *std::max_element(inputs.begin(), inputs.end());
}

/// Columns that are joined to features, added to them or gated by them keep their units. A smaller
/// array that is stretched over features is a mask or the like.
bool keeps_columns(const Computation& computation, const Instruction& instruction,
                   const std::vector<Content>& inputs) {
  const bool is_copy = is_one_of<Rearrange>(instruction.primitive);
  if (!is_copy && !is_one_of<Map>(instruction.primitive)) return false;
  const int64_t count = count_of(computation, instruction.outputs[0]);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != Content::kColumns) continue;
    if (is_copy || count_of(computation, instruction.inputs[i]) == count) return true;
  }
  return false;
}

bool suits_int8(const MatMul& op) {
  return op.batch == 1 && !op.transpose_a && std::min(op.n, op.k) >= kLeastExtent &&
         op.k <= MatMul::kMaxQuantizedDepth;
}

}  // namespace

bool has_steady_weights(const Computation& computation, const Instruction& instruction) {
  if (instruction.inputs.size() < 2) return false;
  const Computation::Value& weights = computation.values[computation.root(instruction.inputs[1])];
  return weights.producer < 0 && weights.slot >= 0 &&
         computation.slots[weights.slot].rarely_changes;
}

void quantize_products(Computation& computation) {
  std::vector<Content> contents(computation.values.size(), Content::kWeights);
  for (const Computation::Slot& slot : computation.slots) {
    if (slot.loaded >= 0 && !slot.rarely_changes) contents[slot.loaded] = Content::kColumns;
  }
  for (Instruction& instruction : computation.instructions) {
    std::vector<Content> inputs;
    inputs.reserve(instruction.inputs.size());
    for (const int input : instruction.inputs) inputs.push_back(contents[computation.root(input)]);
    const Content content = keeps_columns(computation, instruction, inputs)
                                ? Content::kColumns
                                : content_of_outputs(instruction.primitive, inputs);
    for (const int output : instruction.outputs) contents[output] = content;
    if (auto* op = std::get_if<MatMul>(&instruction.primitive)) {
      op->quantized = suits_int8(*op) && inputs[0] == Content::kFeatures &&
                      computation.values[instruction.outputs[0]].type.dtype == DType::kFloat32 &&
                      has_steady_weights(computation, instruction);
    }
  }
}

}  // namespace mx
