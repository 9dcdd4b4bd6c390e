#include "backend/gpu/disk_cache.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <string_view>
#include <utility>
#include <vector>

#include "base/environment.h"
#include "base/text.h"

// An entry is one file: a checksum of the rest, the whole key, a zero byte, and the value. The
// file's name is only a hash of the key, so a collision costs a compilation and nothing worse.

namespace mx::gpu {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigestLength = 16;
constexpr char kExtension[] = ".kernel";

/// FNV-1a in hexadecimal. Unlike std::hash it is the same in every build.
std::string digest(std::string_view bytes) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  std::string digits;
  for (size_t i = 0; i < kDigestLength; ++i) digits += "0123456789abcdef"[(hash >> (4 * i)) & 15];
  return digits;
}

fs::path entry_path(const std::string& folder, const std::string& name) {
  return fs::u8path(folder) / (name + kExtension);
}

void drop_oldest(const fs::path& folder, uint64_t limit_bytes) {
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; it != end; it.increment(error)) {
    const fs::path& path = it->path();
    if (path.extension() == kExtension) entries.emplace_back(it->last_write_time(error), path);
  }
  std::sort(entries.rbegin(), entries.rend());
  uint64_t total = 0;
  for (const auto& [time, path] : entries) {
    const uint64_t bytes = fs::file_size(path, error);
    if (!error) total += bytes;
    if (total > limit_bytes) fs::remove(path, error);
  }
}

std::string& chosen_folder() {
  static std::string folder;
  return folder;
}

}  // namespace

DiskCache::DiskCache(std::string folder, uint64_t limit_bytes)
    : folder_(std::move(folder)), limit_bytes_(limit_bytes), written_bytes_(limit_bytes) {}

std::optional<std::string> DiskCache::read(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  const fs::path path = entry_path(folder_, digest(key));
  std::error_code error;
  const uint64_t bytes = fs::file_size(path, error);
  if (error || bytes <= kDigestLength + key.size() || bytes > limit_bytes_) return std::nullopt;

  std::string contents(bytes, '\0');
  std::ifstream(path, std::ios::binary).read(contents.data(), static_cast<std::streamsize>(bytes));
  const std::string_view body = std::string_view(contents).substr(kDigestLength);
  if (contents.compare(0, kDigestLength, digest(body)) != 0) return std::nullopt;
  if (body.substr(0, key.size() + 1) != key + '\0') return std::nullopt;
  fs::last_write_time(path, fs::file_time_type::clock::now(), error);
  return std::string(body.substr(key.size() + 1));
}

void DiskCache::write(const std::string& key, const std::string& value) {
  if (folder_.empty()) return;
  std::error_code error;
  fs::create_directories(fs::u8path(folder_), error);

  // Renaming is atomic, so no reader sees half an entry. A draft left by a crash ages out.
  const std::string body = key + '\0' + value;
  const fs::path draft = entry_path(folder_, text("draft-", std::random_device()()));
  std::ofstream file(draft, std::ios::binary);
  file << digest(body) << body;
  file.close();
  if (file) fs::rename(draft, entry_path(folder_, digest(key)), error);
  fs::remove(draft, error);

  // Listing the folder is slow, so it is done on the first write and then once in a while.
  const uint64_t slack = limit_bytes_ / 16;
  written_bytes_ += kDigestLength + body.size();
  if (written_bytes_ > slack) {
    drop_oldest(fs::u8path(folder_), limit_bytes_ - slack);
    written_bytes_ = 0;
  }
}

void set_kernel_cache_folder(const std::string& folder) { chosen_folder() = folder; }

std::string kernel_cache_folder() {
  return flag_setting("MXNET_KERNEL_CACHE", true) ? chosen_folder() : "";
}

}  // namespace mx::gpu
