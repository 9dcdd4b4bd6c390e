#pragma once

#include <string>
#include <vector>

#include "ops/operator.h"
#include "runtime/ndarray.h"

namespace mx {

/// Runs one operator on arrays, as at prediction time, and returns its outputs. They are new unless
/// `outputs` supplies them. `context` places an operator that has no inputs.
std::vector<NDArray> invoke(const Operator& op, Attributes attributes,
                            const std::vector<NDArray>& inputs, Context context = {},
                            std::vector<NDArray> outputs = {});

/// What an error in a call starts with. The user has not heard of the operators behind R's
/// generics.
inline std::string label_of(const Operator& op) {
  return op.name.rfind("_r_", 0) == 0 ? "" : op.name;
}

/// The type that an operand parameter gets beside inputs of the type `common`.
DType operand_type(double number, DType common);

}  // namespace mx
