#pragma once

#include <cstdint>
#include <string>

#include "io/text_source.h"

namespace mx {

/// Reads text a line at a time, in bounded memory. Lines end in LF, CRLF or CR.
class LineReader {
 public:
  /// A line longer than `max_line_bytes` is an error, and so is a file that is not text.
  LineReader(std::string path, uint64_t max_line_bytes, const Encoding& encoding = {});

  const std::string& path() const { return source_.path(); }
  /// Of the line last read, from 1.
  int64_t number() const { return number_; }

  /// Without its ending or a byte-order mark. False at the end of the file.
  bool next(std::string& line);

  /// Throws an error that names the file and the line last read.
  [[noreturn]] void reject(const std::string& reason) const;

 private:
  bool has_more();
  bool take(char letter);

  TextSource source_;
  uint64_t max_line_bytes_;
  std::string block_;
  size_t position_ = 0;
  int64_t number_ = 0;
  /// An empty line that was passed while looking for the end of the one before.
  bool has_empty_line_ = false;
};

}  // namespace mx
