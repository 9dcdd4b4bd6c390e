#pragma once

#include <string>

namespace mx {

/// Throws if `name` belongs to a family of MXNet's operators that is left out on purpose, as
/// docs/operators.md lists them.
void refuse_if_left_out(const std::string& name);

}  // namespace mx
