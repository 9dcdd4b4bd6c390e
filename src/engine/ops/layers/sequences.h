#pragma once

#include "ir/tensor.h"

// What the operators on batches of sequences share. One of the first two axes, `time`, counts steps
// and the other counts sequences.

namespace mx {

/// 1 for the steps within each sequence's length, and 0 after. It broadcasts to x.
Tensor within_lengths(Tensor x, Tensor lengths, int time = 0);

Tensor reverse_steps(Tensor x, int time = 0);
/// Of x [steps, batch, ...]. The steps after each sequence's end stay where they are.
Tensor reverse_within_lengths(Tensor x, Tensor lengths);

/// One tensor for each step along the first axis, without that axis.
Tensors split_steps(Tensor x);

/// Throws if `passes` loops over `steps` are too long to spell out. Each step costs instructions
/// of its own, even when only shapes are asked for.
void check_unrolling(int64_t steps, int64_t passes = 1);

}  // namespace mx
