#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"

// MXNet's RecordIO. A record is a marker, a length and its bytes, padded to a multiple of four.
// Where the bytes hold the marker at such a multiple, the record is split into pieces there.

namespace mx {

/// What the length field holds.
constexpr uint64_t kMaxRecordBytes = (uint64_t{1} << 29) - 1;

/// Finds records by their offsets. It has no position, so threads and forked children may share it.
/// Failures are errors of kind kFile that name the file and the offset.
class RecordReader {
 public:
  explicit RecordReader(std::string path);

  const std::string& path() const { return path_; }
  /// In bytes. The first record is at 0, and the last one ends here.
  uint64_t size() const { return file_.remaining(); }

  /// Gives the offset of the next record. It never allocates more than the file holds.
  uint64_t read(uint64_t offset, std::string& record) const;
  /// The same, with the record's framing checked and its bytes left unread.
  uint64_t skip(uint64_t offset) const { return walk(offset, nullptr); }

 private:
  uint64_t walk(uint64_t start, std::string* record) const;
  [[noreturn]] void reject(uint64_t start, const char* fault) const;

  std::string path_;
  InputFile file_;
};

/// The file appears on commit(), as an AtomicFile does.
class RecordWriter {
 public:
  explicit RecordWriter(std::string path);

  /// Gives the record's offset.
  uint64_t write(std::string_view record);
  void commit() { file_.commit(); }

 private:
  void write_piece(uint32_t place, std::string_view bytes);

  AtomicFile file_;
  uint64_t size_ = 0;
};

/// What a record of an image file holds.
struct ImageRecord {
  uint64_t id = 0;
  /// At least one.
  std::vector<float> labels;
  /// Whether the labels follow the header, which itself has room for only one.
  bool has_packed_labels = false;
  /// A JPEG or PNG file's contents.
  std::string_view image;
};

/// The result points into `record`. An error is of kind kFile, and the caller names the file.
ImageRecord parse_image_record(std::string_view record);
std::string format_image_record(const ImageRecord& record);

}  // namespace mx
