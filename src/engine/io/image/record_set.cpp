#include "io/image/record_set.h"

#include <limits>

#include "base/error.h"
#include "base/host.h"
#include "io/image/list_file.h"

namespace mx::image {
namespace {

constexpr int64_t kMaxRecords = std::numeric_limits<int32_t>::max();
constexpr int64_t kRecordsPerInterruptCheck = 64;

}  // namespace

RecordSet::RecordSet(const std::string& path, const std::string& index_path,
                     const std::string& list_path, const Encoding& list_encoding,
                     int64_t label_width)
    : reader_(path), list_path_(list_path), label_width_(label_width) {
  if (index_path.empty()) {
    find_records();
  } else {
    load_index(index_path);
  }
  if (size() == 0 || size() > kMaxRecords) {
    fail(ErrorKind::kFile, "\"", path, "\" must hold from 1 to ", kMaxRecords, " images, not ",
         size(), ".");
  }
  if (list_path.empty()) return;
  read_list_file(list_path, list_encoding, label_width, [&](ListEntry& entry) {
    const auto [known, is_new] = listed_labels_.emplace(entry.id, entry.labels);
    if (is_new || known->second == entry.labels) return;
    fail(ErrorKind::kFile, "Cannot read \"", list_path, "\", line ", entry.line, ": The index ",
         entry.id, " already has other labels.");
  });
}

void RecordSet::find_records() {
  for (uint64_t offset = 0; offset < reader_.size(); offset = reader_.skip(offset)) {
    offsets_.push_back(offset);
    if (size() % kRecordsPerInterruptCheck == 0) host::check_interrupt();
  }
}

/// The last record shows at once a truncated file, or the index of another one.
void RecordSet::load_index(const std::string& index_path) {
  offsets_ = read_index_file(index_path);
  with_label([&] { return text("The index \"", index_path, "\" does not fit its records"); },
             [&] { reader_.skip(offsets_.back()); });
}

void RecordSet::read(int64_t number, FunctionRef<void(ImageRecord&)> use) const {
  std::string bytes;
  reader_.read(offsets_[number], bytes);
  with_label([&] { return text("Cannot read \"", path(), "\", record ", number + 1); },
             [&] {
               ImageRecord record = parse_image_record(bytes);
               set_labels(record);
               use(record);
             });
}

void RecordSet::set_labels(ImageRecord& record) const {
  if (!list_path_.empty()) {
    const auto listed = listed_labels_.find(record.id);
    if (listed == listed_labels_.end()) {
      fail(ErrorKind::kFile, "Its index, ", record.id, ", is not in \"", list_path_, "\".");
    }
    record.labels = listed->second;
  }
  if (label_width_ != kAnyWidth && static_cast<int64_t>(record.labels.size()) != label_width_) {
    fail(ErrorKind::kShape, "It has ", record.labels.size(), " label(s), but `label.width` is ",
         label_width_, ".",
         record.has_packed_labels ? "" : " Give `path.imglist`, or pack with `pack_label = 1`.");
  }
}

}  // namespace mx::image
