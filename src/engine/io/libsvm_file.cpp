#include "io/libsvm_file.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "io/line_reader.h"

namespace mx {
namespace {

bool is_space(char letter) { return letter == ' ' || letter == '\t'; }

class LibsvmReader final : public RowReader {
 public:
  LibsvmReader(const std::string& path, int64_t width, const Encoding& encoding)
      : lines_(path, max_line_bytes(width), encoding), width_(width) {}

  bool read(float* values, float& label) override {
    if (!skip()) return false;
    if (field_.find(':') != std::string_view::npos) {
      reject("is no label: a line starts with one plain number, without a weight");
    }
    label = as_number(field_);
    std::fill_n(values, width_, 0.0f);
    indices_.clear();
    while (next_field()) read_pair(values);
    check_distinct();
    return true;
  }

  bool skip() override {
    while (lines_.next(line_)) {
      line_.resize(std::min(line_.find('#'), line_.size()));
      rest_ = line_;
      field_number_ = 0;
      if (next_field()) return true;
    }
    return false;
  }

 private:
  bool next_field() {
    rest_.remove_prefix(std::find_if_not(rest_.begin(), rest_.end(), is_space) - rest_.begin());
    field_ = rest_.substr(0, std::find_if(rest_.begin(), rest_.end(), is_space) - rest_.begin());
    rest_.remove_prefix(field_.size());
    ++field_number_;
    return !field_.empty();
  }

  [[noreturn]] void reject(const std::string& fault) const {
    constexpr size_t kMostShown = 40;
    // R cannot print a message that holds half a character.
    std::string shown(field_.substr(0, kMostShown));
    for (char& letter : shown) {
      if (static_cast<unsigned char>(letter) > '~') letter = '?';
    }
    lines_.reject(text("field ", field_number_, ", \"", shown, "\", ", fault));
  }

  /// `digits` ends its field, so a space or the end of the line stops strtof().
  float as_number(std::string_view digits) const {
    const char* begin = digits.data();
    char* end = nullptr;
    const float number = digits.empty() ? 0 : std::strtof(begin, &end);
    if (end != begin + digits.size()) reject("has something else where a number belongs");
    if (!std::isfinite(number)) reject("is not finite in single precision");
    return number;
  }

  int64_t as_index(std::string_view digits) const {
    int64_t index = -1;
    const char* end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, index).ptr != end || index < 0) {
      reject("must start with an index of 0 or more");
    }
    if (index >= width_) {
      reject(text("has an index beyond the ", width_, " values of the shape. Indices count from 0",
                  index == width_ ? ": if this file counts from 1, make the shape 1 larger" : ""));
    }
    return index;
  }

  void read_pair(float* values) {
    const size_t colon = field_.find(':');
    if (colon == std::string_view::npos) reject("is not of the form index:value");
    const std::string_view key = field_.substr(0, colon);
    if (key == "qid") return;
    indices_.push_back(as_index(key));
    values[indices_.back()] = as_number(field_.substr(colon + 1));
  }

  void check_distinct() {
    if (!std::is_sorted(indices_.begin(), indices_.end())) {
      std::sort(indices_.begin(), indices_.end());
    }
    const auto repeated = std::adjacent_find(indices_.begin(), indices_.end());
    if (repeated != indices_.end()) lines_.reject(text("the index ", *repeated, " appears twice"));
  }

  LineReader lines_;
  int64_t width_;
  std::string line_;
  /// The field at hand, counted from 1, and what follows it in `line_`.
  std::string_view field_;
  int64_t field_number_ = 0;
  std::string_view rest_;
  std::vector<int64_t> indices_;
};

}  // namespace

std::unique_ptr<RowReader> open_libsvm_file(const std::string& path, int64_t width,
                                            const Encoding& encoding) {
  return std::make_unique<LibsvmReader>(path, width, encoding);
}

}  // namespace mx
