#pragma once

#include <vector>

#include "ir/computation.h"
#include "runtime/merged.h"

// What the passes share that put instructions of their own into a finished Computation.

namespace mx {

/// A value for an instruction to write. remove_emptied() later notes which one does.
int add_value(Computation& computation, TensorType type);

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

}  // namespace mx
