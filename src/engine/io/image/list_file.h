#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "io/text_source.h"

// The text files that go with a RecordIO file of images. They are read a line at a time, and an
// error is of kind kFile and names the file and the line.

namespace mx::image {

/// For a label's width: as many numbers as each image has.
constexpr int64_t kAnyWidth = -1;

/// A line of a `.lst` file.
struct ListEntry {
  int64_t line = 0;
  uint64_t id = 0;
  std::vector<float> labels;
  std::string path;
};

/// Fields are separated by whatever follows a line's first: tabs, spaces, commas or semicolons.
/// They may be quoted, and the file may have a byte order mark, a title, a header and blank lines.
void read_list_file(const std::string& path, const Encoding& encoding, int64_t label_width,
                    FunctionRef<void(ListEntry&)> visit);

/// The records' offsets in an `.idx` file, ascending.
std::vector<uint64_t> read_index_file(const std::string& path);

}  // namespace mx::image
