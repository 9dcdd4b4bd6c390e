#pragma once

#include <vector>

#include "ir/builder.h"

// Passes over a finished Computation. Each leaves the instructions in an order that can run.

namespace mx {

/// Drops what no store needs, including stores that a later one overwrites. Inputs that are views
/// with their root's own shape become that root, which the other passes rely on.
void prune(Computation& computation);

/// Gives each recurrent layer's reserve the size that the device needs. A layer whose reserve no
/// gradient reads keeps none.
void size_reserves(Computation& computation, Device& device);

/// Marks the matrix products that Precision::kInt8 applies to: large ones, of features and steady
/// weights. Unlike the other passes, it changes results.
void quantize_products(Computation& computation);

/// Folds a bias and an activation into the product before them, and into a quantized one also
/// GELU and the addition of a residual.
void fuse_epilogues(Computation& computation);

/// Merges elementwise instructions of one shape, and the work on single numbers that they use, so
/// that their intermediate values never reach memory.
void fuse_maps(Computation& computation);

/// Whether the second input is a slot that rarely changes.
bool has_steady_weights(const Computation& computation,
                        const Computation::Instruction& instruction);

/// For each value, the instructions that read its memory, in order, once for each read. A store
/// counts as a read by the instruction after the last.
std::vector<std::vector<int>> readers_of(const Computation& computation);

/// Removes the instructions that have no outputs, and renumbers the producers of values.
void remove_emptied(Computation& computation);

}  // namespace mx
