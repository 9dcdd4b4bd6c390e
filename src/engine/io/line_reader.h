#pragma once

#include <cstdint>
#include <string>

#include "io/file.h"

namespace mx {

/// Reads text a line at a time, in bounded memory. Lines end in LF, CRLF or CR. It keeps its own
/// position, so a forked child does not disturb its parent.
class LineReader {
 public:
  /// A line longer than `max_line_bytes` is an error, and so is a file that is not text.
  LineReader(std::string path, uint64_t max_line_bytes);

  const std::string& path() const { return path_; }
  /// Of the line last read, from 1.
  int64_t number() const { return number_; }

  /// Without its ending or a byte-order mark. False at the end of the file.
  bool next(std::string& line);

  /// Throws an error that names the file and the line last read.
  [[noreturn]] void reject(const std::string& reason) const;

 private:
  bool has_more();

  std::string path_;
  InputFile file_;
  uint64_t max_line_bytes_;
  /// Where the file goes on after `block_`.
  uint64_t offset_ = 0;
  std::string block_;
  size_t position_ = 0;
  int64_t number_ = 0;
};

}  // namespace mx
