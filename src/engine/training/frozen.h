#pragma once

#include <string>
#include <vector>

#include "graph/symbol.h"

namespace mx {

/// A copy in which each BatchNorm whose gamma and beta are both `fixed` uses its moving statistics
/// in training too, and keeps them. Otherwise a frozen layer's output would drift with the data.
Symbol freeze_statistics(const Symbol& symbol, const std::vector<std::string>& fixed);

}  // namespace mx
