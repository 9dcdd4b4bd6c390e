#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "graph/infer_shapes.h"

// One entry for each parser of outside input, shared by the property tests and by libFuzzer.

namespace mx::fuzz {

struct Target {
  const char* name;
  /// True if the bytes gave a value, and false if they were properly refused. Throws otherwise.
  bool (*run)(std::string_view bytes);
  /// Inputs to start from, most of them valid.
  std::vector<std::string> (*seeds)();
};

std::vector<Target> file_targets();
std::vector<Target> graph_targets();
std::vector<Target> operator_targets();
std::vector<Target> all_targets();

/// Throws something that is no mx::Error unless the property holds.
void require(bool holds, const std::string& property);

/// Requires that each output has elements, if all shapes are known.
void check_outputs(const Symbol& symbol, const InferredShapes& shapes);

std::vector<std::string> split(std::string_view bytes, char separator);

/// False if `parse` throws an Error that blames the input, and not the engine.
bool accepts(FunctionRef<void()> parse);

/// The same, for a parser of a file with these contents. Its errors must name the file.
bool accepts_file(std::string_view bytes, FunctionRef<void(const std::string& path)> parse);

/// The bytes that `write` leaves in a file.
std::string written_by(FunctionRef<void(const std::string& path)> write);

/// The values as they lie in memory.
template <class... Ts>
std::string packed(Ts... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof(values)), ...);
  return bytes;
}

}  // namespace mx::fuzz
