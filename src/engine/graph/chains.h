#pragma once

#include <cstdint>
#include <vector>

#include "graph/strip_rules.h"
#include "ir/computation.h"

// The stages of merge_strips().

namespace mx {

/// Instructions that run on one strip at a time. A chain of one is an ordinary instruction.
struct Chain {
  std::vector<Computation::Instruction> parts;
  int64_t strips = 1;
};

/// Takes all the instructions, and gives them in an order that can run.
std::vector<Chain> find_chains(Computation& computation);

/// Where a chain reads both the input and the result of a cheap Map, lets it compute that result
/// again. An activation then need not be kept from the forward pass for the backward one.
void recompute_maps(Computation& computation, std::vector<Chain>& chains);

}  // namespace mx
