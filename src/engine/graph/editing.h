#pragma once

#include <optional>
#include <vector>

#include "ir/computation.h"
#include "runtime/merged.h"

// What the passes share that put instructions of their own into a finished Computation.

namespace mx {

/// A value for an instruction to write. remove_emptied() later notes which one does.
int add_value(Computation& computation, TensorType type);

/// The memory of `value` as another type. A view with one element for each of its bits stands for
/// signs: see MergedWork::Link.
int add_view(Computation& computation, int value, TensorType type);

int64_t count_of(const Computation& computation, int value);

/// For each value, whether a store takes its memory.
std::vector<bool> stored_values(const Computation& computation);

/// Whether the instruction may write `output` over `input`, which is no view.
bool may_work_in_place(const Computation& computation, const Computation::Instruction& instruction,
                       int input, int output);

/// One instruction for all the parts. The `local` values only pass from one to another.
Computation::Instruction merged(Computation& computation, MergedWork::Kind kind,
                                const std::vector<Computation::Instruction>& parts,
                                const std::vector<int>& local = {});

/// What merged() takes, for a pass that goes on editing an instruction.
struct Parts {
  MergedWork::Kind kind = MergedWork::Kind::kElementwise;
  std::vector<Computation::Instruction> instructions;
  std::vector<int> local;

  /// The Map that works on whole arrays.
  Computation::Instruction& map();
};

/// Those of a Map, or of a Merged that is elementwise or begins so. Nothing for any other.
std::optional<Parts> elementwise_parts(Computation& computation,
                                       const Computation::Instruction& instruction);

/// Whether a Map's operands and steps are all float32 or bfloat16.
bool has_only_floats(const Computation& computation, const Computation::Instruction& map);

}  // namespace mx
