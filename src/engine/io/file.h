#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

// Paths are UTF-8 on every platform. Failures are errors of kind kFile that name the file.

namespace mx {

/// A regular file, read from start to end.
class InputFile {
 public:
  explicit InputFile(std::string path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  /// The bytes not read yet. A parser checks each size that a header claims against this.
  uint64_t remaining() const { return remaining_; }

  /// Reads exactly `bytes`, or says that the file is truncated.
  void read(void* to, size_t bytes);

  /// The same from any place. It does not depend on the position, so several threads and a forked
  /// child may call it at once. A file is read either this way or in order.
  void read_at(uint64_t offset, void* to, size_t bytes) const;

  /// Says that the file is truncated unless `count` items of `item_bytes` each remain.
  void expect(uint64_t count, uint64_t item_bytes = 1) const;

  /// A descriptor of the file that the caller owns, for a library that does its own reading.
  int duplicate_descriptor() const;

 private:
  std::string path_;
  std::FILE* stream_ = nullptr;
  uint64_t remaining_ = 0;
};

/// Writes beside `path` and takes its place on commit(), so that a full disk or a killed process
/// leaves the earlier file intact. A symbolic link is followed, and permissions are kept.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  /// Discards what was not committed.
  ~AtomicFile();

  void write(const void* from, size_t bytes);
  /// Flushes to the disk, then renames. Nothing may be written afterwards.
  void commit();

 private:
  [[noreturn]] void fail_to_write() const;

  std::string path_;
  std::string target_;
  std::string temporary_;
  std::FILE* stream_ = nullptr;
};

bool file_exists(const std::string& path);

void write_file_atomically(const std::string& path, std::string_view contents);

}  // namespace mx
