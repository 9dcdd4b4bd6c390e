#include "bindings/training_rows.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "bindings/values.h"

namespace mx::r {
namespace {

/// Few enough that the rows being written stay in the cache from one column to the next.
constexpr int64_t kRowsPerBlock = 128;

struct Column {
  SEXP vector;
  int64_t offset;
};

struct Table {
  int64_t rows = 0;
  std::vector<Column> columns;
};

Table as_table(SEXP value, const std::string& arg) {
  Table table;
  if (is_numeric(value) && Rf_isMatrix(value)) {
    table.rows = Rf_nrows(value);
    for (int64_t j = 0; j < Rf_ncols(value); ++j) table.columns.push_back({value, j * table.rows});
    return table;
  }
  if (TYPEOF(value) != VECSXP) reject(value, arg, "numeric");
  const std::vector<std::string> names = names_of(value);
  for (SEXP column : as_list(value, arg)) {
    if (table.columns.empty()) table.rows = Rf_xlength(column);
    if (!is_numeric(column) || XLENGTH(column) != table.rows) {
      reject(column, text(arg, "$", names[table.columns.size()]), "a numeric column");
    }
    table.columns.push_back({column, 0});
  }
  return table;
}

[[noreturn]] void reject_value(double value, const std::string& arg, int64_t row, int64_t column) {
  const char* problem = std::isnan(value)   ? "NA or NaN"
                        : std::isinf(value) ? "infinite"
                                            : "too large for float32";
  fail(ErrorKind::kArgument, "`", arg, "[", row + 1, ", ", column + 1, "]` is ", problem,
       ". Remove or replace such values.");
}

}  // namespace

NDArray rows_as_samples(SEXP value, const std::string& arg) {
  const Table table = as_table(value, arg);
  const auto width = static_cast<int64_t>(table.columns.size());
  if (table.rows == 0 || width == 0) fail(ErrorKind::kShape, "`", arg, "` is empty.");
  NDArray samples = NDArray::empty({table.rows, width});
  auto* out = static_cast<float*>(samples.device().host_pointer(samples.address()));
  for (int64_t begin = 0; begin < table.rows; begin += kRowsPerBlock) {
    const int64_t end = std::min(begin + kRowsPerBlock, table.rows);
    for (int64_t j = 0; j < width; ++j) {
      const auto [vector, offset] = table.columns[j];
      const double* reals = TYPEOF(vector) == REALSXP ? REAL_OR_NULL(vector) : nullptr;
      for (int64_t i = begin; i < end; ++i) {
        const double x = reals != nullptr ? reals[offset + i] : number_at(vector, offset + i);
        if (!(std::fabs(x) <= std::numeric_limits<float>::max())) reject_value(x, arg, i, j);
        out[i * width + j] = static_cast<float>(x);
      }
    }
  }
  return samples;
}

}  // namespace mx::r
