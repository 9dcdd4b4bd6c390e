#pragma once

#include <vector>

#include "ir/builder.h"

// Passes over a finished Computation. Each leaves the instructions in an order that can run.

namespace mx {

/// Takes the builder's computation through all the passes that suit the device.
Computation rewritten(Builder& builder, Device& device);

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

/// One Map that does the work of `first` and then of `second`. It writes those outputs of `first`
/// that are in `kept`, and then the outputs of `second`.
Computation::Instruction merge_maps(const Computation::Instruction& first,
                                    const Computation::Instruction& second,
                                    const std::vector<int>& kept);
/// Whether a Map is no larger than fusion may make it.
bool is_within_limits(const Computation::Instruction& instruction);

/// Lets products and convolutions multiply in bfloat16, and keeps the activations between them in
/// it. Weights, statistics, sums and all that is stored stay float32.
///
/// It follows legalization. A device with that precision also takes bfloat16 for both inputs of a
/// MatMul, whose output is of either type, for all the operands of a Convolution, for any of a Pool
/// or a PoolGradient, and for the inputs of a sum, a Moments or a CenteredSums.
void mix_precision(Computation& computation);

/// Merges large kernels that follow each other, to run on one strip of their rows at a time.
void merge_strips(Computation& computation, const Rewrites& rewrites);

// The next six are for a device that merges launches.

/// Gives convolutions their weights channels-last, from one copy for all the passes of a layer.
void order_weights(Computation& computation);

/// Where an image has two gradients in bfloat16, and the later comes from a pointwise convolution,
/// lets that add to the earlier.
void accumulate_gradients(Computation& computation);

/// Merges a batch normalisation's sums with the Map that feeds them, and with the work on each
/// channel that follows. Two that get the same gradient share their passes over it.
void merge_statistics(Computation& computation);

/// Merges the maximum over windows with the Map before it, and notes where each maximum was. Its
/// gradient then needs no image, and is spread out by the kernels that read it.
void merge_pooling(Computation& computation);

/// Where a ReLU's gradient is all that a kernel reads a large array for, lets it read the signs.
void keep_signs(Computation& computation);

/// Merges the copies and casts of all weights at the start of a phase, and their updates at its
/// end. It follows resolve_stores(), so updates stay in place.
void merge_weight_work(Computation& computation);

/// Whether the second input is a slot that rarely changes.
bool has_steady_weights(const Computation& computation,
                        const Computation::Instruction& instruction);

/// For each value, the instructions that read its memory, in order, once for each read. A store
/// counts as a read by the instruction after the last.
std::vector<std::vector<int>> readers_of(const Computation& computation);

/// Removes the instructions that have no outputs, and renumbers the producers of values.
void remove_emptied(Computation& computation);

}  // namespace mx
