#include "io/recordio.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace mx {
namespace {

constexpr uint32_t kMarker = 0xCED7230A;
constexpr int kLengthBits = 29;
constexpr uint64_t kAlignment = 4;

/// A piece's place in its record, kept above the length.
enum Place : uint32_t { kWhole, kFirst, kMiddle, kLast };

struct PieceHeader {
  uint32_t marker;
  uint32_t place_and_length;
};

struct ImageHeader {
  uint32_t packed_labels;
  float label;
  uint64_t id;
  uint64_t second_id;
};

uint64_t padding_after(uint64_t bytes) { return (kAlignment - bytes % kAlignment) % kAlignment; }

template <class T>
std::string_view bytes_of(const T* values, size_t count = 1) {
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

}  // namespace

RecordReader::RecordReader(std::string path) : path_(std::move(path)), file_(path_) {}

uint64_t RecordReader::read(uint64_t offset, std::string& record) const {
  record.clear();
  return walk(offset, &record);
}

uint64_t RecordReader::walk(uint64_t start, std::string* record) const {
  uint64_t total = 0;
  for (uint64_t offset = start;;) {
    PieceHeader header{};
    if (offset > size() || size() - offset < sizeof(header)) reject(start, "is cut short");
    file_.read_at(offset, &header, sizeof(header));
    if (header.marker != kMarker) {
      if (offset > 0) reject(start, "lacks its marker");
      fail(ErrorKind::kFile, "Cannot read \"", path_, "\": it is not a RecordIO file.");
    }
    const uint32_t place = header.place_and_length >> kLengthBits;
    const uint64_t length = header.place_and_length & kMaxRecordBytes;
    const bool continues = offset != start;
    if (place > kLast || continues != (place >= kMiddle)) reject(start, "has a piece out of place");
    offset += sizeof(header);
    if (length > size() - offset) reject(start, "is cut short");
    total += length + (continues ? sizeof(kMarker) : 0);
    if (total > kMaxRecordBytes) reject(start, "is longer than the limit of 512 MiB");

    if (record) {
      if (continues) record->append(bytes_of(&kMarker));
      record->resize(total);
      file_.read_at(offset, record->data() + (total - length), length);
    }
    offset = std::min(offset + length + padding_after(length), size());
    if (place == kWhole || place == kLast) return offset;
  }
}

void RecordReader::reject(uint64_t start, const char* fault) const {
  fail(ErrorKind::kFile, "Cannot read \"", path_,
       "\": it is truncated or corrupt: the record at byte ", start, " ", fault, ".");
}

RecordWriter::RecordWriter(std::string path) : file_(std::move(path)) {}

uint64_t RecordWriter::write(std::string_view record) {
  if (record.size() > kMaxRecordBytes) {
    fail(ErrorKind::kFile, "A record holds less than 512 MiB, but this one has ", record.size(),
         " bytes.");
  }
  const uint64_t offset = size_;
  size_t begin = 0;
  for (size_t at = 0; at + sizeof(kMarker) <= record.size(); at += kAlignment) {
    if (std::memcmp(record.data() + at, &kMarker, sizeof(kMarker)) != 0) continue;
    write_piece(begin == 0 ? kFirst : kMiddle, record.substr(begin, at - begin));
    begin = at + sizeof(kMarker);
  }
  write_piece(begin == 0 ? kWhole : kLast, record.substr(begin));
  return offset;
}

void RecordWriter::write_piece(uint32_t place, std::string_view bytes) {
  const PieceHeader header{kMarker, place << kLengthBits | static_cast<uint32_t>(bytes.size())};
  const uint32_t zeros = 0;
  const uint64_t padding = padding_after(bytes.size());
  file_.write(&header, sizeof(header));
  file_.write(bytes.data(), bytes.size());
  file_.write(&zeros, padding);
  size_ += sizeof(header) + bytes.size() + padding;
}

ImageRecord parse_image_record(std::string_view record) {
  ImageHeader header{};
  if (record.size() < sizeof(header)) {
    fail(ErrorKind::kFile, "It has ", record.size(), " bytes, too few for an image's header.");
  }
  std::memcpy(&header, record.data(), sizeof(header));
  record.remove_prefix(sizeof(header));
  if (header.packed_labels == 0) return {header.id, {header.label}, false, record};

  if (header.packed_labels > record.size() / sizeof(float)) {
    fail(ErrorKind::kFile, "Its header claims ", header.packed_labels, " labels, but only ",
         record.size(), " bytes follow.");
  }
  std::vector<float> labels(header.packed_labels);
  const size_t label_bytes = labels.size() * sizeof(float);
  std::memcpy(labels.data(), record.data(), label_bytes);
  return {header.id, std::move(labels), true, record.substr(label_bytes)};
}

std::string format_image_record(const ImageRecord& record) {
  ensure(!record.labels.empty(), "an image has a label");
  const size_t packed = record.has_packed_labels ? record.labels.size() : 0;
  const ImageHeader header{static_cast<uint32_t>(packed), packed > 0 ? 0 : record.labels[0],
                           record.id, 0};
  std::string bytes(bytes_of(&header));
  bytes.append(bytes_of(record.labels.data(), packed)).append(record.image);
  return bytes;
}

}  // namespace mx
