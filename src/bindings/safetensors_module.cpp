// For R/safetensors.R, which reads and writes the header's JSON.

#include <algorithm>

#include "bindings/module.h"
#include "bindings/objects.h"
#include "io/safetensors_file.h"

namespace mx::r {
namespace {

/// From a JSON array, as jsonlite gives it.
std::vector<int64_t> as_counts(SEXP value, const std::string& arg) {
  if (TYPEOF(value) != VECSXP || Rf_getAttrib(value, R_NamesSymbol) != R_NilValue) {
    reject(value, arg, "an array of whole numbers");
  }
  std::vector<int64_t> counts;
  for (SEXP count : as_list(value, arg)) {
    if (TYPEOF(count) == LGLSXP) reject(count, arg, "a whole number");
    counts.push_back(as_count(count, arg, 0, int64_t{1} << 53));
  }
  return counts;
}

TensorEntry as_entry(SEXP fields, const std::string& name) {
  const std::vector<int64_t> shape = as_counts(element(fields, "shape"), name + "$shape");
  SEXP given = element(fields, "data_offsets");
  const std::vector<int64_t> offsets = as_counts(given, name + "$data_offsets");
  if (offsets.size() != 2) reject(given, name + "$data_offsets", "two numbers");
  return {name, as_string(element(fields, "dtype"), name + "$dtype"),
          Shape(shape.begin(), shape.end()), offsets[0], offsets[1]};
}

NamedArrays as_contents(SEXP arrays) {
  return {as_ndarrays(arrays, "ndarray", false, {}), names_of(arrays)};
}

SEXP safetensors_is_file(SEXP path) { return to_r(is_safetensors_file(as_path(path, "filename"))); }

SEXP safetensors_header(SEXP path) {
  const std::string header = read_safetensors_header(as_path(path, "filename"));
  const Protected bytes(allocate(RAWSXP, static_cast<R_xlen_t>(header.size())));
  if (!header.empty()) std::copy(header.begin(), header.end(), RAW(bytes));
  return bytes;
}

/// `document` is the parsed header, without its metadata.
SEXP safetensors_load(SEXP path, SEXP document) {
  const std::vector<SEXP> fields = as_list(document, "document");
  const std::vector<std::string> names = names_of(document);
  std::vector<TensorEntry> entries;
  entries.reserve(fields.size());
  for (size_t i = 0; i < fields.size(); ++i) entries.push_back(as_entry(fields[i], names[i]));
  const NamedArrays contents = load_safetensors(as_path(path, "filename"), entries);
  return to_r(contents.arrays, contents.names);
}

/// For each array, the fields of its entry in the header.
SEXP safetensors_layout(SEXP arrays) {
  const std::vector<TensorEntry> entries = safetensors_entries(as_contents(arrays));
  return make_list(entries.size(), [&](size_t i) {
    const TensorEntry& entry = entries[i];
    return Record()
        .add("dtype", to_r(entry.dtype))
        .add("shape", to_r(std::vector<double>(entry.shape.begin(), entry.shape.end())))
        .add("data_offsets", to_r(std::vector<double>{static_cast<double>(entry.begin),
                                                      static_cast<double>(entry.end)}))
        .finish();
  });
}

void safetensors_save(SEXP path, SEXP header, SEXP arrays) {
  save_safetensors(as_path(path, "filename"), as_string(header, "header"), as_contents(arrays));
}

const Module kModule("safetensors",
                     {MX_FUNCTION(safetensors_is_file), MX_FUNCTION(safetensors_header),
                      MX_FUNCTION(safetensors_load), MX_FUNCTION(safetensors_layout),
                      MX_FUNCTION(safetensors_save)});

}  // namespace
}  // namespace mx::r
