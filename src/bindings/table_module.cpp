#include <algorithm>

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

  bool is_full() const {
    const size_t rows = numbers.size();
    return rows == kMostChunkRows ||
           text.size() >= (rows < kFewestChunkRows ? kWideChunkBytes : kChunkBytes);
  }
};

/// Cuts a file into chunks of lines, which R/csv.R turns into numbers.
class CsvReader final : public RowReader {
 public:
  CsvReader(const std::string& path, int64_t width, SEXP settings)
      : lines_(path, max_line_bytes(width)), width_(static_cast<size_t>(width)) {
    LineReader head(path, max_line_bytes(width));
    Chunk chunk;
    if (append_line(head, chunk)) append_line(head, chunk);
    if (chunk.numbers.empty()) return;
    dialect_ =
        preserve(call("csv_dialect", {Protected(to_r(chunk.text)), Protected(to_r(path)),
                                      Protected(to_r(static_cast<double>(width))), settings}));
    SEXP header = call("getElement", {dialect_.get(), Protected(to_r("header"))});
    if (as_flag(header, "header")) next_line(lines_);
  }

  bool read(float* values, float& /*label*/) override {
    if (used_ == values_.size() && !parse_chunk()) return false;
    std::copy_n(values_.data() + used_, width_, values);
    used_ += width_;
    return true;
  }

  bool skip() override {
    if (used_ == values_.size()) return next_line(lines_);
    used_ += width_;
    return true;
  }

 private:
  /// Spreadsheets write separators for the empty cells beside and below a table.
  bool next_line(LineReader& lines) {
    while (lines.next(line_)) {
      line_.resize(line_.find_last_not_of(" \t,;") + 1);
      if (!line_.empty()) return true;
    }
    return false;
  }

  bool append_line(LineReader& lines, Chunk& chunk) {
    if (!next_line(lines)) return false;
    chunk.text.append(line_).push_back('\n');
    chunk.numbers.push_back(static_cast<double>(lines.number()));
    return true;
  }

  bool parse_chunk() {
    Chunk chunk;
    while (!chunk.is_full() && append_line(lines_, chunk)) continue;
    if (chunk.numbers.empty()) return false;
    const Protected numbers(call("csv_values", {Protected(to_r(chunk.text)),
                                                Protected(to_r(chunk.numbers)), dialect_.get()}));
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
  Preserved dialect_;
  std::string line_;
  std::vector<float> values_;
  size_t used_ = 0;
};

/// From what table_files() gives, or NULL.
Table as_table(SEXP files, const decltype(Table::open)& open) {
  if (files == R_NilValue) return {};
  Table table{as_string(element(files, "name"), "name"), {}, open};
  for (SEXP path : as_list(element(files, "paths"), "paths")) {
    table.paths.push_back(as_path(path, "path"));
  }
  return table;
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
  const auto open = [kept = preserve(settings)](const std::string& path, int64_t width) {
    return std::make_unique<CsvReader>(path, width, kept.get());
  };
  return kIteratorHandle.wrap(
      make_table_iterator(as_params(options), as_table(data, open), as_table(labels, open)));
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
