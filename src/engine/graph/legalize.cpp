#include "graph/legalize.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"
#include "graph/plain_definitions.h"
#include "graph/rewrites.h"
#include "ir/tensor.h"

namespace mx {
namespace {

using Instruction = Computation::Instruction;

bool is_empty(const TensorType& type) { return element_count(type.shape) == 0; }

bool has_empty(const std::vector<TensorType>& types) {
  return std::any_of(types.begin(), types.end(), is_empty);
}

bool is_legal(const KernelSpec& spec, const Device& device) {
  return !has_empty(spec.inputs) && !has_empty(spec.outputs) && device.has_kernel(spec);
}

/// What a primitive gives when it has nothing to read.
double value_of_nothing(const Primitive& primitive, DType dtype) {
  if (std::holds_alternative<Gather>(primitive)) {
    fail(ErrorKind::kShape, "Cannot take elements of an array that has none.");
  }
  if (std::holds_alternative<Moments>(primitive)) return std::numeric_limits<double>::quiet_NaN();
  if (std::holds_alternative<Factorize>(primitive) ||
      std::holds_alternative<Recurrent>(primitive)) {
    fail(ErrorKind::kShape, "A matrix or a sequence to work on has no elements.");
  }
  if (std::holds_alternative<BoxArgMax>(primitive)) return -1;
  const auto* reduction = std::get_if<Reduce>(&primitive);
  if (reduction == nullptr || reduction->kind == Reduce::Kind::kSum) return 0;
  if (reduction->kind == Reduce::Kind::kProduct) return 1;
  const bool is_max = reduction->kind == Reduce::Kind::kMax;
  if (!is_real(dtype) || (!is_max && reduction->kind != Reduce::Kind::kMin)) {
    fail(ErrorKind::kShape, "An array without elements has no largest or smallest.");
  }
  return (is_max ? -1 : 1) * std::numeric_limits<double>::infinity();
}

/// The results of a primitive with an empty operand. Those that are empty are undefined.
Tensors without_empty_operands(Builder& builder, const KernelSpec& spec, const Tensors& inputs) {
  Tensors results(spec.outputs.size());
  const auto* rearrange = std::get_if<Rearrange>(&spec.primitive);
  for (size_t output = 0; output < results.size(); ++output) {
    const TensorType& type = spec.outputs[output];
    if (is_empty(type)) continue;
    Rearrange copies;
    Tensors sources;
    for (size_t i = 0; rearrange != nullptr && i < rearrange->pieces.size(); ++i) {
      Rearrange::Piece piece = rearrange->pieces[i];
      if (piece.to.operand != static_cast<int>(output) || element_count(piece.extents) == 0)
        continue;
      sources.push_back(inputs[piece.from.operand]);
      piece.from.operand = static_cast<int>(copies.pieces.size());
      piece.to.operand = 0;
      copies.pieces.push_back(std::move(piece));
    }
    results[output] = sources.empty()
                          ? constant(builder, value_of_nothing(spec.primitive, type.dtype),
                                     type.shape, type.dtype)
                          : builder.emit(std::move(copies), sources, {type})[0];
  }
  return results;
}

Tensors replacement(Builder& builder, const Instruction& instruction, const Device& device) {
  KernelSpec spec = builder.computation().spec_of(instruction);
  Tensors inputs;
  // Fresh views carry no notes of the layout rewrite, whose values may have been pruned.
  for (const int input : instruction.inputs) {
    const Tensor value(builder, input);
    inputs.push_back(builder.view(value, value.shape()));
  }
  if (has_empty(spec.inputs) || has_empty(spec.outputs)) {
    return without_empty_operands(builder, spec, inputs);
  }
  const DType dtype = compute_type(spec.primitive, spec.inputs);
  for (size_t i = 0; i < computed_inputs(spec.primitive, inputs.size()); ++i) {
    inputs[i] = cast(inputs[i], dtype);
    spec.inputs[i].dtype = dtype;
  }
  if (device.has_kernel(spec)) return builder.emit(spec.primitive, inputs, spec.outputs);
  return plain_definition(spec.primitive, inputs);
}

/// Records other work in the instruction's phase, and makes its outputs views of the results.
void replace(Builder& builder, const Instruction& instruction, const Device& device) {
  Computation& computation = builder.computation();
  const size_t first = computation.instructions.size();
  builder.resume_label(instruction.label);
  const Tensors results = with_label([&] { return computation.labels[instruction.label]; },
                                     [&] { return replacement(builder, instruction, device); });
  for (size_t i = first; i < computation.instructions.size(); ++i) {
    computation.instructions[i].phase = instruction.phase;
    ensure(is_legal(computation.spec_of(computation.instructions[i]), device),
           "a replacement uses only kernels that the device has");
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) continue;
    Computation::Value& output = computation.values[instruction.outputs[i]];
    ensure(results[i].dtype() == output.type.dtype &&
               results[i].size() == element_count(output.type.shape),
           "a replacement gives the same types");
    output.view_of = results[i].id();
    output.root = computation.root(results[i].id());
  }
}

}  // namespace

void legalize(Builder& builder, const Device& device) {
  Computation& computation = builder.computation();
  const auto stores_nothing = [&](const Computation::Store& store) {
    return is_empty(computation.slots[store.slot].type);
  };
  const auto can_run = [&](const Instruction& instruction) {
    return is_legal(computation.spec_of(instruction), device);
  };
  auto& stores = computation.stores;
  stores.erase(std::remove_if(stores.begin(), stores.end(), stores_nothing), stores.end());
  if (std::all_of(computation.instructions.begin(), computation.instructions.end(), can_run))
    return;

  // The instructions are recorded anew, so that each replacement lands where it can run.
  std::deque<Instruction> recorded = std::exchange(computation.instructions, {});
  for (Computation::Value& value : computation.values) value.producer = -1;
  for (Instruction& instruction : recorded) {
    if (!can_run(instruction)) {
      replace(builder, instruction, device);
      continue;
    }
    for (const int output : instruction.outputs) {
      computation.values[output].producer = static_cast<int>(computation.instructions.size());
    }
    computation.instructions.push_back(std::move(instruction));
  }
  // A view's root may itself have become a view.
  for (Computation::Value& value : computation.values) {
    while (value.root >= 0 && computation.values[value.root].root >= 0) {
      value.root = computation.values[value.root].root;
    }
  }
  prune(computation);
}

}  // namespace mx
