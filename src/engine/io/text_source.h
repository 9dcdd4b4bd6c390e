#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "io/file.h"

struct z_stream_s;

namespace mx {

/// Moves the whole characters at the start of `bytes` to the end of `utf8`. False if it stopped at
/// bytes that are no character of its encoding.
using Decoder = std::function<bool(std::string& bytes, std::string& utf8)>;
/// Makes a Decoder for each pass over a file. Without one, the bytes are taken as they are.
using Encoding = std::function<Decoder()>;

/// The text of a plain or gzipped file, a block at a time. It keeps its own position, which
/// gzread() does not, so a forked child does not disturb its parent.
class TextSource {
 public:
  TextSource(std::string path, const Encoding& encoding);

  const std::string& path() const { return path_; }
  /// Leaves `block` empty at the end of the file.
  void read(std::string& block);

 private:
  void read_stored(std::string& block);
  void read_unpacked(std::string& block);
  [[noreturn]] void reject(const char* reason) const;

  std::string path_;
  InputFile file_;
  uint64_t offset_ = 0;
  /// Null for a plain file. It reads from `packed_`.
  std::shared_ptr<z_stream_s> inflater_;
  std::string packed_;
  bool is_inside_member_ = false;
  Decoder decoder_;
  std::string undecoded_;
};

}  // namespace mx
