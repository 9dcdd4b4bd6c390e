#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace mx::gpu {

/// Keeps values in a folder that several processes may share, dropping the least recently used.
///
/// It is only ever a saving, so no failure is an error: an entry that is damaged or cannot be read
/// is missing, and one that cannot be written is forgotten.
class DiskCache {
 public:
  static constexpr uint64_t kDefaultLimit = uint64_t{256} << 20;

  /// The folder is in UTF-8, and is made on the first write. With an empty one, nothing is kept.
  explicit DiskCache(std::string folder, uint64_t limit_bytes = kDefaultLimit);

  std::optional<std::string> read(const std::string& key) const;
  void write(const std::string& key, const std::string& value);

 private:
  std::string folder_;
  uint64_t limit_bytes_;
  /// Since the folder's size was last checked.
  uint64_t written_bytes_;
};

/// Where devices opened from now on keep compiled kernels. The host chooses; there is no default.
void set_kernel_cache_folder(const std::string& folder);

/// Empty if none was set, or if MXNET_KERNEL_CACHE is 0.
std::string kernel_cache_folder();

}  // namespace mx::gpu
