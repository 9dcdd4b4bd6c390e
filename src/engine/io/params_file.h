#pragma once

#include <string>
#include <vector>

#include "runtime/ndarray.h"

namespace mx {

struct NamedArrays {
  std::vector<NDArray> arrays;
  /// Empty, or one for each array.
  std::vector<std::string> names;
};

/// Writes MXNet's `.params` format, atomically. The arrays may be on any device.
void save_arrays(const std::string& path, const NamedArrays& contents);

/// Reads the dense arrays of any MXNet version onto the CPU. It never allocates more than the
/// file's own size calls for, whatever a header claims.
NamedArrays load_arrays(const std::string& path);

}  // namespace mx
