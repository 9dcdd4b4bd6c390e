// A layer's result is too large for a core's cache, so each kernel of a network would fetch it from
// memory again. Kernels that follow each other are therefore run on one strip of the batch at a
// time, and what only passes between them never reaches memory.

#include <memory>
#include <utility>

#include "graph/chains.h"
#include "graph/editing.h"
#include "graph/rewrites.h"

namespace mx {
namespace {

using Instruction = Computation::Instruction;

/// For each value, whether it is read outside the chain that makes it, or stored.
std::vector<bool> values_that_leave(const Computation& computation,
                                    const std::vector<Chain>& chains) {
  std::vector<bool> leaves = stored_values(computation);
  std::vector<const Chain*> makers(computation.values.size());
  for (const Chain& chain : chains) {
    for (const Instruction& part : chain.parts) {
      for (const int input : part.inputs) {
        if (makers[computation.root(input)] != &chain) leaves[computation.root(input)] = true;
      }
      for (const int output : part.outputs) makers[output] = &chain;
    }
  }
  return leaves;
}

Instruction merged_chain(Computation& computation, const Chain& chain,
                         const std::vector<bool>& leaves, bool keeps_weights) {
  std::vector<KernelSpec> specs;
  std::vector<int> local;
  for (const Instruction& part : chain.parts) {
    const KernelSpec spec = computation.spec_of(part);
    const StripRule rule = strip_rule(spec).value();
    specs.push_back(strip_of(spec, rule, chain.strips));
    specs.back().may_pack_weights = keeps_weights && has_steady_weights(computation, part);
    for (const int output : part.outputs) {
      if (!rule.sums && !leaves[output]) local.push_back(output);
    }
  }
  Instruction whole = merged(computation, MergedWork::Kind::kStrips, chain.parts, local);
  auto work = std::make_shared<MergedWork>(*std::get<Merged>(whole.primitive).work);
  work->strips = chain.strips;
  for (size_t i = 0; i < specs.size(); ++i) work->parts[i].spec = std::move(specs[i]);
  whole.primitive = Merged{std::move(work)};
  return whole;
}

}  // namespace

void merge_strips(Computation& computation, const Rewrites& rewrites) {
  std::vector<Chain> chains = find_chains(computation);
  recompute_maps(computation, chains);
  const std::vector<bool> leaves = values_that_leave(computation, chains);
  for (Chain& chain : chains) {
    computation.instructions.push_back(
        chain.parts.size() == 1 ? std::move(chain.parts[0])
                                : merged_chain(computation, chain, leaves, rewrites.packing));
  }
  remove_emptied(computation);
}

}  // namespace mx
