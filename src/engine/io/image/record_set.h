#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "base/function_ref.h"
#include "io/recordio.h"
#include "io/text_source.h"

namespace mx::image {

/// The images of a RecordIO file, by number. Several threads may read at once.
class RecordSet {
 public:
  /// Without an index, the records are found by one pass over their headers. With a list, labels
  /// come from there. Either path may be empty.
  RecordSet(const std::string& path, const std::string& index_path, const std::string& list_path,
            const Encoding& list_encoding, int64_t label_width);

  const std::string& path() const { return reader_.path(); }
  int64_t size() const { return static_cast<int64_t>(offsets_.size()); }

  /// An Error, from `use` too, names the file and the record.
  void read(int64_t number, FunctionRef<void(ImageRecord&)> use) const;

 private:
  void find_records();
  void load_index(const std::string& index_path);
  void set_labels(ImageRecord& record) const;

  RecordReader reader_;
  std::string list_path_;
  int64_t label_width_;
  std::vector<uint64_t> offsets_;
  std::unordered_map<uint64_t, std::vector<float>> listed_labels_;
};

}  // namespace mx::image
