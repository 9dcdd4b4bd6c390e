#pragma once

#include <string>
#include <vector>

#include "base/text.h"

namespace mx {

/// The names of an operator's outputs where it has any number: "output0", "output1" and so on.
inline std::vector<std::string> numbered_outputs(int64_t count) {
  std::vector<std::string> names;
  names.reserve(count);
  for (int64_t i = 0; i < count; ++i) names.push_back(text("output", i));
  return names;
}

}  // namespace mx
