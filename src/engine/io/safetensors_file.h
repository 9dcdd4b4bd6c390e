#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/params_file.h"

// The safetensors format: the length of a JSON header, the header, and the arrays' bytes with no
// gaps. The engine has no JSON library, so the caller turns the header into entries and back.

namespace mx {

/// What the header says of one array.
struct TensorEntry {
  std::string name;
  /// As the format spells it, such as "F32".
  std::string dtype;
  Shape shape;
  /// Its bytes, counted from the end of the header.
  int64_t begin = 0;
  int64_t end = 0;
};

/// Whether the file starts as the format does. No `.params` file does so.
bool is_safetensors_file(const std::string& path);

/// The header's text, of at most 16 MiB.
std::string read_safetensors_header(const std::string& path);

/// Reads the arrays onto the CPU, in the order of `entries`. Nothing is allocated unless the
/// entries cover the rest of the file exactly.
NamedArrays load_safetensors(const std::string& path, const std::vector<TensorEntry>& entries);

/// Where each array goes, such that all are aligned. They must have names.
std::vector<TensorEntry> safetensors_entries(const NamedArrays& contents);

/// Writes atomically. `header` describes `safetensors_entries(contents)`.
void save_safetensors(const std::string& path, std::string_view header,
                      const NamedArrays& contents);

}  // namespace mx
