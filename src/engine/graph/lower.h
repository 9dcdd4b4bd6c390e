#pragma once

#include <vector>

#include "graph/symbol.h"
#include "ir/builder.h"

namespace mx {

/// Records a symbol's forward pass over these arrays, given in the order of Symbol::arguments() and
/// auxiliary_states(), and returns its outputs. What operators write (moving statistics, when
/// training) is stored back. Pass builder.load(arguments[i]) to differentiate(). Throws if that
/// would mix the statistics of layers that only happen to have one name.
Tensors lower(const Symbol& symbol, Builder& builder, const std::vector<NDArray>& arguments,
              const std::vector<NDArray>& auxiliary_states, bool training);

/// The same over values, with the arguments before the auxiliary states. Nothing is stored.
Tensors lower_for_prediction(const Symbol& symbol, Builder& builder, const Tensors& variables);

}  // namespace mx
