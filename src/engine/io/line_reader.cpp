#include "io/line_reader.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/host.h"

namespace mx {
namespace {

constexpr uint64_t kBlockBytes = 1 << 16;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace

LineReader::LineReader(std::string path, uint64_t max_line_bytes)
    : path_(std::move(path)), file_(path_), max_line_bytes_(max_line_bytes) {}

bool LineReader::has_more() {
  if (position_ < block_.size()) return true;
  host::check_interrupt();
  block_.resize(std::min(kBlockBytes, file_.remaining() - offset_));
  position_ = 0;
  file_.read_at(offset_, block_.data(), block_.size());
  offset_ += block_.size();
  return !block_.empty();
}

bool LineReader::next(std::string& line) {
  line.clear();
  if (!has_more()) return false;
  ++number_;
  while (has_more()) {
    const size_t length = std::strcspn(block_.c_str() + position_, "\r\n");
    if (length > max_line_bytes_ - line.size()) {
      reject(text("it is longer than ", max_line_bytes_, " bytes, the limit for this shape"));
    }
    line.append(block_, position_, length);
    position_ += length;
    if (position_ == block_.size()) continue;

    const char ending = block_[position_++];
    if (ending == '\0') reject("it is not plain text in UTF-8: it may be UTF-16 or compressed");
    if (ending == '\r' && has_more() && block_[position_] == '\n') ++position_;
    break;
  }
  // On any line, since files are often joined end to end.
  if (line.compare(0, kByteOrderMark.size(), kByteOrderMark) == 0) {
    line.erase(0, kByteOrderMark.size());
  }
  return true;
}

void LineReader::reject(const std::string& reason) const {
  fail(ErrorKind::kFile, "Cannot read \"", path_, "\", line ", number_, ": ", reason, ".");
}

}  // namespace mx
