#include "fuzz/targets.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <stdexcept>

#include "base/error.h"
#include "io/file.h"

namespace mx::fuzz {
namespace {

struct ScratchFile {
  explicit ScratchFile(const char* role)
      : path(text(std::filesystem::temp_directory_path().string(), "/mx-", role, "-", getpid())) {}
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { std::remove(path.c_str()); }

  std::string path;
};

}  // namespace

std::vector<Target> all_targets() {
  std::vector<Target> targets = file_targets();
  for (const Target& target : graph_targets()) targets.push_back(target);
  for (const Target& target : operator_targets()) targets.push_back(target);
  return targets;
}

void require(bool holds, const std::string& property) {
  if (!holds) throw std::logic_error("Expected: " + property);
}

std::vector<std::string> split(std::string_view bytes, char separator) {
  std::vector<std::string> parts;
  for (size_t begin = 0; begin <= bytes.size();) {
    const size_t end = std::min(bytes.find(separator, begin), bytes.size());
    parts.emplace_back(bytes.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

void check_outputs(const Symbol& symbol, const InferredShapes& shapes) {
  if (!shapes.is_complete()) return;
  require(shapes.outputs.size() == symbol.heads().size(), "a shape for each output");
  for (const Shape& shape : shapes.outputs) {
    require(!shape.empty() && *std::min_element(shape.begin(), shape.end()) > 0,
            text("an output has elements, unlike ", shape));
  }
}

bool accepts(FunctionRef<void()> parse) {
  try {
    parse();
    return true;
  } catch (const Error& error) {
    require(error.kind() != ErrorKind::kInternal, text("no internal error. ", error.what()));
    return false;
  }
}

bool accepts_file(std::string_view bytes, FunctionRef<void(const std::string&)> parse) {
  const ScratchFile file("input");
  std::FILE* stream = std::fopen(file.path.c_str(), "wb");
  require(stream != nullptr, "the temporary folder is writable");
  if (!bytes.empty()) std::fwrite(bytes.data(), 1, bytes.size(), stream);
  std::fclose(stream);
  try {
    parse(file.path);
    return true;
  } catch (const Error& error) {
    const std::string message = error.what();
    require(error.kind() == ErrorKind::kFile && message.find(file.path) != std::string::npos,
            "a file error that names the file. " + message);
    return false;
  }
}

std::string written_by(FunctionRef<void(const std::string&)> write) {
  const ScratchFile file("output");
  write(file.path);
  InputFile input(file.path);
  std::string bytes(input.remaining(), '\0');
  input.read(bytes.data(), bytes.size());
  return bytes;
}

}  // namespace mx::fuzz
