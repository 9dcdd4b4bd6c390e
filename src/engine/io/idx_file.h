#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/shape.h"

namespace mx {

struct ByteArray {
  Shape shape;
  std::vector<uint8_t> values;
};

/// Reads an IDX file of unsigned bytes, MNIST's format, plain or gzipped. The array is not empty.
/// Memory grows with the bytes that arrive, whatever the header claims.
ByteArray read_idx_file(const std::string& path);

}  // namespace mx
