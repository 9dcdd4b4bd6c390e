#include <algorithm>

#include "bindings/encoding.h"
#include "bindings/io.h"
#include "bindings/module.h"
#include "io/libsvm_file.h"
#include "io/line_reader.h"
#include "io/table_iterator.h"

namespace mx::r {
namespace {

// A chunk has enough rows to repay data.table's cost for each column, and few enough for a quick
// search line by line when something is wrong.
constexpr size_t kChunkBytes = size_t{1} << 20;
constexpr size_t kWideChunkBytes = size_t{1} << 24;
constexpr size_t kFewestChunkRows = 256;
constexpr size_t kMostChunkRows = 16384;
// The layout is told from the first lines, which must reach past a title and a header.
constexpr size_t kHeadBytes = size_t{1} << 16;
constexpr size_t kFewestHeadRows = 8;
constexpr size_t kMostHeadRows = 100;

/// Keeps an R object from the collector for as long as any copy lives.
using Preserved = std::shared_ptr<std::remove_pointer_t<SEXP>>;

Preserved preserve(SEXP value) {
  const Protected shield(value);
  R_PreserveObject(value);
  return {value, R_ReleaseObject};
}

/// Lines that each end in a newline, and their numbers in the file.
struct Chunk {
  std::string text;
  std::vector<double> numbers;

  void add(const std::string& line, int64_t number) {
    text.append(line).push_back('\n');
    numbers.push_back(static_cast<double>(number));
  }

  bool is_whole_head() const {
    const size_t rows = numbers.size();
    return rows == kMostHeadRows || (rows >= kFewestHeadRows && text.size() >= kHeadBytes);
  }

  bool is_full() const {
    const size_t rows = numbers.size();
    return rows == kMostChunkRows ||
           text.size() >= (rows < kFewestChunkRows ? kWideChunkBytes : kChunkBytes);
  }
};

/// Spreadsheets write separators for the empty cells beside and below a table.
size_t length_without_empty_cells(const std::string& line) {
  return line.find_last_not_of(" \t,;") + 1;
}

Chunk read_head(LineReader lines) {
  Chunk head;
  for (std::string line; !head.is_whole_head() && lines.next(line);) {
    if (length_without_empty_cells(line) > 0) head.add(line, lines.number());
  }
  return head;
}

/// Cuts a file into chunks of lines. R/csv-layout.R says where the rows begin, and R/csv.R turns
/// them into numbers.
class CsvReader final : public RowReader {
 public:
  CsvReader(const std::string& path, int64_t width, const Encoding& encoding, SEXP settings)
      : lines_(path, max_line_bytes(width), encoding), width_(static_cast<size_t>(width)) {
    const Chunk head = read_head({path, max_line_bytes(width), encoding});
    if (head.numbers.empty()) return;
    layout_ = preserve(call("csv_layout", {Protected(to_r(head.text)),
                                           Protected(to_r(head.numbers)), Protected(to_r(path)),
                                           Protected(to_r(static_cast<double>(width))), settings}));
    const auto field = [&](const char* name) {
      return call("getElement", {layout_.get(), Protected(to_r(name))});
    };
    separator_ = as_string(field("sep"), "sep").at(0);
    const int64_t skipped = as_count(field("skip"), "skip");
    while (lines_.number() < skipped && lines_.next(line_)) continue;
  }

  bool read(float* values, float& /*label*/) override {
    if (used_ == values_.size() && !parse_chunk()) return false;
    std::copy_n(values_.data() + used_, width_, values);
    used_ += width_;
    return true;
  }

  bool skip() override {
    if (used_ == values_.size()) return next_row();
    used_ += width_;
    return true;
  }

 private:
  /// To pass over a row whose values are all missing would pair later rows with the wrong labels.
  /// With one column, such a row is a blank line.
  bool next_row() {
    int64_t empty_row = 0;
    while (lines_.next(line_)) {
      const size_t length = length_without_empty_cells(line_);
      if (length > 0 && empty_row > 0) reject_empty_row(empty_row);
      if (length > 0) {
        line_.resize(length);
        return true;
      }
      const bool has_cells = separator_ != ' ' && line_.find(separator_) != std::string::npos;
      if (empty_row == 0 && (has_cells || width_ == 1)) empty_row = lines_.number();
    }
    return false;
  }

  [[noreturn]] void reject_empty_row(int64_t number) const {
    fail(ErrorKind::kFile, "Cannot read \"", lines_.path(), "\", line ", number,
         ": the row is empty, but others follow it. Fill it in, or remove that sample.");
  }

  bool parse_chunk() {
    Chunk chunk;
    while (!chunk.is_full() && next_row()) chunk.add(line_, lines_.number());
    if (chunk.numbers.empty()) return false;
    const Protected numbers(call("csv_values", {Protected(to_r(chunk.text)),
                                                Protected(to_r(chunk.numbers)), layout_.get()}));
    const size_t count = chunk.numbers.size() * width_;
    ensure(TYPEOF(numbers) == REALSXP && static_cast<size_t>(XLENGTH(numbers)) == count,
           "a chunk has a number for each field");
    values_.resize(count);
    std::transform(REAL(numbers), REAL(numbers) + count, values_.begin(),
                   [](double value) { return static_cast<float>(value); });
    used_ = 0;
    return true;
  }

  LineReader lines_;
  size_t width_;
  Preserved layout_;
  char separator_ = ',';
  std::string line_;
  std::vector<float> values_;
  size_t used_ = 0;
};

using Open = std::function<std::unique_ptr<RowReader>(const std::string& path, int64_t width,
                                                      const Encoding& encoding)>;

/// From what table_files() gives, or NULL.
Table as_table(SEXP files, const Open& open) {
  if (files == R_NilValue) return {};
  Table table{as_string(element(files, "name"), "name"),
              {},
              [open, encoding = as_encoding(element(files, "encoding"))](
                  const std::string& path, int64_t width) { return open(path, width, encoding); }};
  for (SEXP path : as_list(element(files, "paths"), "paths")) {
    table.paths.push_back(as_path(path, "path"));
  }
  return table;
}

Table as_csv_table(SEXP files, SEXP settings) {
  return as_table(files, [kept = preserve(settings)](const std::string& path, int64_t width,
                                                     const Encoding& encoding) {
    return std::make_unique<CsvReader>(path, width, encoding, kept.get());
  });
}

TableParams as_params(SEXP options) {
  TableParams params;
  table_param_table().parse(as_attributes(options, table_param_table()), &params);
  return params;
}

SEXP table_parameter_names() {
  std::vector<std::string> names;
  for (const ParamInfo& info : table_param_table().infos()) names.push_back(info.name);
  return to_r(names);
}

SEXP iterator_over_csv(SEXP data, SEXP labels, SEXP options, SEXP settings) {
  return kIteratorHandle.wrap(
      make_table_iterator(as_params(options), as_csv_table(data, element(settings, "data")),
                          as_csv_table(labels, element(settings, "label"))));
}

SEXP iterator_over_libsvm(SEXP data, SEXP labels, SEXP options) {
  const TableParams params = as_params(options);
  if ((labels == R_NilValue) != (element_count(params.label_shape) == 1)) {
    fail(ErrorKind::kArgument,
         "`label.libsvm` and a `label.shape` above 1 go together. Without them, the label is the "
         "number that starts each line of `data.libsvm`.");
  }
  return kIteratorHandle.wrap(make_table_iterator(params, as_table(data, open_libsvm_file),
                                                  as_table(labels, open_libsvm_file)));
}

const Module kModule("table", {MX_FUNCTION(table_parameter_names), MX_FUNCTION(iterator_over_csv),
                               MX_FUNCTION(iterator_over_libsvm)});

}  // namespace
}  // namespace mx::r
