#include "fuzz/targets.h"

#include <unistd.h>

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
  return targets;
}

const std::vector<std::string>& dictionary() {
  static const std::vector<std::string> words = {
      "0",          "-1",         "-2",         "-4",          "33",
      "65536",      "2147483647", "2147483648", "4294967296",  "281474976710656",
      "1e300",      "nan",        "inf",        "None",        "True",
      "()",         "(0,0)",      "(-1,-1)",    "(1,1,1,1,1)", "(4294967296,4294967296)",
      "-2147483648"};
  return words;
}

void require(bool holds, const std::string& property) {
  if (!holds) throw std::logic_error("Expected: " + property);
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
