#include "io/image/list_file.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "io/line_reader.h"

namespace mx::image {
namespace {

constexpr size_t kMaxLineBytes = size_t{1} << 20;
constexpr const char* kSeparators = "\t,; ";

std::string_view trimmed(std::string_view value, const char* blanks) {
  value.remove_prefix(std::min(value.find_first_not_of(blanks), value.size()));
  return value.substr(0, value.find_last_not_of(blanks) + 1);
}

std::optional<double> number_in(const std::string& field) {
  char* end = nullptr;
  const double number = std::strtod(field.c_str(), &end);
  if (field.empty() || end != field.c_str() + field.size()) return std::nullopt;
  return number;
}

[[noreturn]] void refuse(const char* role, const char* wanted, const std::string& field) {
  const bool is_printable = std::all_of(
      field.begin(), field.end(), [](char c) { return static_cast<unsigned char>(c) < 0x80; });
  fail(ErrorKind::kFile, "The ", role, " must be ", wanted,
       is_printable ? text(", not \"", field.substr(0, 80), "\".") : ".");
}

/// R writes 100000 as 1e+05.
uint64_t whole_number(const std::string& field, const char* role) {
  const double number = number_in(field).value_or(-1);
  if (!(number >= 0 && number <= 0x1p53 && number == std::floor(number))) {
    refuse(role, "a whole number from 0 to 2^53", field);
  }
  return static_cast<uint64_t>(number);
}

/// Semicolons imply decimal commas, as write.csv2() and spreadsheets write them.
float label_in(const std::string& field, char separator) {
  std::string digits = field;
  if (separator == ';') std::replace(digits.begin(), digits.end(), ',', '.');
  const double number = number_in(digits).value_or(NAN);
  if (!(std::fabs(number) <= FLT_MAX)) {
    refuse("label", "a finite number, with a point for decimals", field);
  }
  return static_cast<float>(number);
}

/// Takes a line apart from the left.
class Fields {
 public:
  explicit Fields(std::string_view line) : rest_(line) {
    const std::string_view gap =
        line.substr(std::min(line.find_first_of(kSeparators), line.size()));
    const std::string_view mark = trimmed(gap.substr(0, gap.find_first_not_of(kSeparators)), " ");
    if (!mark.empty()) separator_ = mark[0];
  }

  char separator() const { return separator_; }
  bool is_done() const { return rest_.empty(); }

  std::string next() {
    std::string field = take_quoted();
    const size_t end = std::min(rest_.find_first_of(ends()), rest_.size());
    field += trimmed(rest_.substr(0, end), " ");
    rest_ = trimmed(rest_.substr(std::min(end + 1, rest_.size())), separator_ == ' ' ? " \t" : " ");
    return field;
  }

  /// A path may hold spaces, even where they also separate the fields.
  std::string next_path() {
    if (separator_ != ' ' || is_done() || rest_[0] == '"') return next();
    std::string path(rest_);
    rest_ = {};
    return path;
  }

  /// Neither holds for the last field, which is the path.
  bool is_at_number() const {
    Fields ahead = *this;
    return number_in(ahead.next()) && !ahead.is_done();
  }
  bool is_at_label() const {
    if (separator_ == ' ') return is_at_number();
    Fields ahead = *this;
    ahead.next();
    return !ahead.is_done();
  }

 private:
  std::string_view ends() const {
    return separator_ == ' ' ? std::string_view(" \t") : std::string_view(&separator_, 1);
  }

  std::string take_quoted() {
    std::string field;
    for (bool is_first = true; !rest_.empty() && rest_[0] == '"'; is_first = false) {
      const size_t close = rest_.find('"', 1);
      if (close == std::string_view::npos) fail(ErrorKind::kFile, "A quote is not closed.");
      field.append(is_first ? "" : "\"").append(rest_.substr(1, close - 1));
      rest_.remove_prefix(close + 1);
    }
    return field;
  }

  std::string_view rest_;
  char separator_ = ' ';
};

std::string in_lower_case(std::string_view value) {
  std::string lower(value);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

/// A first row whose index is damaged must be reported, and not taken for a title or a header.
bool looks_like_row(std::string_view line) {
  const std::string lower = in_lower_case(line);
  for (const char* ending : {".jpg", ".jpeg", ".png"}) {
    if (ends_with(trimmed(lower, "\""), ending)) return true;
  }
  Fields fields(line);
  return number_in(fields.next()) || (fields.separator() != ' ' && fields.is_at_number());
}

/// Columns count by position, so labels before the index would be swapped with it.
void check_header(std::string_view line) {
  const std::string lower = in_lower_case(line);
  Fields fields(lower);
  const std::string first = fields.next();
  const std::string second = fields.next();
  if ((first == "label" || first == "class") && (second == "index" || second == "id")) {
    fail(ErrorKind::kFile, "The index must be the first column, before the labels.");
  }
}

/// Passes over blank lines, a title and a header. `visit` follows `parse`, but its errors are left
/// alone.
void for_each_row(const std::string& path, const Encoding& encoding,
                  FunctionRef<void(Fields&)> parse, FunctionRef<void(int64_t)> visit) {
  LineReader reader(path, kMaxLineBytes, encoding);
  const auto place = [&] { return text("Cannot read \"", path, "\", line ", reader.number()); };
  int64_t rows = 0;
  for (std::string whole; reader.next(whole);) {
    whole.resize(whole.find_last_not_of(kSeparators) + 1);
    const std::string_view line = trimmed(whole, " \t");
    if (line.empty()) continue;
    if (rows == 0 && !with_label(place, [&] { return looks_like_row(line); })) {
      with_label(place, [&] { check_header(line); });
      continue;
    }
    Fields fields(line);
    with_label(place, [&] { parse(fields); });
    ++rows;
    visit(reader.number());
  }
  if (rows == 0) {
    fail(ErrorKind::kFile, "Cannot read \"", path,
         "\": it lists no images, since no line starts with an index.");
  }
}

ListEntry parse_entry(Fields& fields, int64_t label_width) {
  ListEntry entry;
  entry.id = whole_number(fields.next(), "index");
  const auto count = [&] { return static_cast<int64_t>(entry.labels.size()); };
  while (count() != label_width && fields.is_at_label()) {
    entry.labels.push_back(label_in(fields.next(), fields.separator()));
  }
  entry.path = fields.next_path();
  if (count() < std::max<int64_t>(label_width, 1) || entry.path.empty() || !fields.is_done()) {
    fail(ErrorKind::kFile, "It must hold an index, ",
         label_width == kAnyWidth ? "labels" : text("`label_width` = ", label_width, " label(s)"),
         fields.is_done() ? " and a path."
                          : " and a path, but it has more. Row names would be one cause.");
  }
  return entry;
}

}  // namespace

void read_list_file(const std::string& path, const Encoding& encoding, int64_t label_width,
                    FunctionRef<void(ListEntry&)> visit) {
  ListEntry entry;
  for_each_row(
      path, encoding, [&](Fields& fields) { entry = parse_entry(fields, label_width); },
      [&](int64_t line) {
        entry.line = line;
        visit(entry);
      });
}

std::vector<uint64_t> read_index_file(const std::string& path) {
  std::vector<uint64_t> offsets;
  const auto parse = [&](Fields& fields) {
    fields.next();
    offsets.push_back(whole_number(fields.next(), "offset"));
    if (!fields.is_done()) fail(ErrorKind::kFile, "It must hold only a key and an offset.");
  };
  for_each_row(path, {}, parse, [](int64_t /*line*/) {});
  std::sort(offsets.begin(), offsets.end());
  return offsets;
}

}  // namespace mx::image
