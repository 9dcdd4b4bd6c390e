#pragma once

#include <cstdint>

namespace mx {

/// Reads one file's rows in order. Each has the same number of values, its width.
class RowReader {
 public:
  virtual ~RowReader() = default;

  /// Writes a row's values, and its label if the format has one. False at the end of the file.
  virtual bool read(float* values, float& label) = 0;
  /// Moves past a row without parsing it.
  virtual bool skip() = 0;
};

/// Room for any spelling of each value, and for a header or a comment.
constexpr uint64_t max_line_bytes(int64_t width) {
  return (uint64_t{1} << 20) + 64 * static_cast<uint64_t>(width);
}

}  // namespace mx
