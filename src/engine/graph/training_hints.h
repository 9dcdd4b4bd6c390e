#pragma once

#include <string>
#include <vector>

#include "graph/symbol.h"

// Training hints are the attributes `__lr_mult__`, `__wd_mult__` and `__init__`. A trainer reads
// them from variables, as MXNet does, but users also put them on layers.

namespace mx {

/// With `lr_mult` and `wd_mult`, in either spelling, renamed to the marked form that MXNet reads.
Attributes with_marked_hints(Attributes attributes);

/// The hints that a layer has for one of its inputs: none, unless that is a place for weights.
Attributes hints_for_input(const Node& layer, size_t input);

/// The attributes of each node of `graph`. A variable also has those of its namesakes, and the
/// hints of the layers that use it. Its own come first, and then those of the earliest layer.
std::vector<Attributes> resolved_attributes(const Topology& graph);

}  // namespace mx
