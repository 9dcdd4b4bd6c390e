#pragma once

#include <vector>

#include "graph/symbol.h"
#include "ir/builder.h"

namespace mx {

/// Records the check of class numbers for a loss of the user's own, which gives a label to `pick`
/// or `one_hot`. A label is an argument whose name says so, or whose array is `label`.
void check_picked_labels(const Symbol& symbol, Builder& builder,
                         const std::vector<NDArray>& arguments, const NDArray& label = {});

}  // namespace mx
