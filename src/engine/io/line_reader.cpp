#include "io/line_reader.h"

#include <cstring>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace mx {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr const char* kNotText =
    "it is not plain text. For Excel's \"Unicode Text\", give `fileEncoding = \"UTF-16\"`. A "
    "workbook must be saved as text, and an archive other than gzip must be unpacked";

}  // namespace

LineReader::LineReader(std::string path, uint64_t max_line_bytes, const Encoding& encoding)
    : source_(std::move(path), encoding), max_line_bytes_(max_line_bytes) {}

bool LineReader::has_more() {
  if (position_ < block_.size()) return true;
  position_ = 0;
  source_.read(block_);
  return !block_.empty();
}

bool LineReader::take(char letter) {
  const bool is_next = has_more() && block_[position_] == letter;
  if (is_next) ++position_;
  return is_next;
}

bool LineReader::next(std::string& line) {
  line.clear();
  if (!has_empty_line_ && !has_more()) return false;
  ++number_;
  if (std::exchange(has_empty_line_, false)) return true;
  while (has_more()) {
    const size_t length = std::strcspn(block_.c_str() + position_, "\r\n");
    if (length > max_line_bytes_ - line.size()) {
      reject(text("it is longer than ", max_line_bytes_, " bytes, the limit for this shape"));
    }
    line.append(block_, position_, length);
    position_ += length;
    if (position_ == block_.size()) continue;

    const char ending = block_[position_++];
    if (ending == '\0') reject(kNotText);
    // On Windows, Python's csv module ends lines in CR CR LF.
    if (ending == '\r' && !take('\n')) has_empty_line_ = take('\r') && !take('\n');
    break;
  }
  // The mark that starts UTF-16 shows it even where the first line has no zero byte.
  if (number_ == 1 && (line.rfind("\xFF\xFE", 0) == 0 || line.rfind("\xFE\xFF", 0) == 0)) {
    reject(kNotText);
  }
  // On any line, since files are often joined end to end.
  if (line.compare(0, kByteOrderMark.size(), kByteOrderMark) == 0) {
    line.erase(0, kByteOrderMark.size());
  }
  return true;
}

void LineReader::reject(const std::string& reason) const {
  fail(ErrorKind::kFile, "Cannot read \"", path(), "\", line ", number_, ": ", reason, ".");
}

}  // namespace mx
