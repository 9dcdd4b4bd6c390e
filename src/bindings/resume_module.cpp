// What an exact resumption saves and restores, besides weights and the optimizer.

#include <zlib.h>

#include <limits>

#include "bindings/io.h"
#include "bindings/module.h"
#include "bindings/objects.h"
#include "io/file.h"

namespace mx::r {
namespace {

/// From the first numbers of a vector that must have `count`.
RandomKey as_key(SEXP numbers, R_xlen_t count) {
  if (!is_numeric(numbers) || XLENGTH(numbers) != count) reject(numbers, "state", "a saved state");
  RandomKey key{};
  for (R_xlen_t i = 0; i < count; ++i) {
    const double word = number_at(numbers, i);
    if (!(word >= 0 && word <= std::numeric_limits<uint32_t>::max())) {
      reject(numbers, "state", "a saved state");
    }
    if (static_cast<size_t>(i) < key.size()) key[i] = static_cast<uint32_t>(word);
  }
  return key;
}

SEXP random_state() {
  const RandomKey key = peek_random_key();
  return to_r(std::vector<double>(key.begin(), key.end()));
}

void random_resume(SEXP state) { resume_random(as_key(state, 4)); }

SEXP iterator_position(SEXP handle) {
  const DataIterator::Position position = as_iterator(handle)->position();
  std::vector<double> numbers(position.key.begin(), position.key.end());
  numbers.push_back(static_cast<double>(position.shuffles));
  return to_r(numbers);
}

void iterator_seek(SEXP handle, SEXP position) {
  const RandomKey key = as_key(position, 5);
  as_iterator(handle)->seek({key, static_cast<int64_t>(number_at(position, 4))});
}

/// Of the values as float32.
SEXP array_checksum(SEXP array) {
  const std::vector<float> values = as_ndarray(array, "array", Context{}).to_vector();
  return to_r(static_cast<double>(
      crc32_z(0, reinterpret_cast<const Bytef*>(values.data()), values.size() * sizeof(float))));
}

void write_binary_file(SEXP bytes, SEXP path) {
  write_file_atomically(as_path(path, "filename"), as_bytes(bytes, "bytes"));
}

const Module kModule("resume", {MX_FUNCTION(random_state), MX_FUNCTION(random_resume),
                                MX_FUNCTION(iterator_position), MX_FUNCTION(iterator_seek),
                                MX_FUNCTION(array_checksum), MX_FUNCTION(write_binary_file)});

}  // namespace
}  // namespace mx::r
