#include "io/safetensors_file.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>
#include <utility>

#include "base/error.h"
#include "io/file.h"

namespace mx {
namespace {

/// Parsing takes many times a header's size in memory. This one describes about 150,000 arrays.
constexpr uint64_t kMaxHeaderBytes = uint64_t{1} << 24;
/// The format's name for each DType, in their order.
constexpr std::array<std::string_view, 9> kTypeNames = {"F32", "F64", "F16",  "U8",  "I32",
                                                        "I8",  "I64", "BOOL", "BF16"};

template <class... Parts>
[[noreturn]] void reject(const std::string& path, const Parts&... reason) {
  fail(ErrorKind::kFile, "Cannot read \"", path, "\": ", reason..., ".");
}

std::string read_header(InputFile& file, const std::string& path) {
  std::array<char, 8> start{};
  file.read(start.data(), start.size());
  if (std::string_view(start.data(), start.size()) == "version ") {
    reject(path, "it is a pointer of Git LFS, and not the file itself. Run `git lfs pull`");
  }
  uint64_t length = 0;
  std::copy(start.begin(), start.end(), reinterpret_cast<char*>(&length));
  if (length > kMaxHeaderBytes) {
    reject(path, "it is not a safetensors file, or its header is larger than 16 MiB");
  }
  file.expect(length);
  std::string header(length, '\0');
  file.read(header.data(), header.size());
  return header;
}

DType dtype_of(const TensorEntry& entry, const std::string& path) {
  const auto place = static_cast<size_t>(
      std::find(kTypeNames.begin(), kTypeNames.end(), entry.dtype) - kTypeNames.begin());
  if (place == kTypeNames.size()) {
    reject(path, "\"", entry.name, "\" has the unsupported type \"", entry.dtype, "\"");
  }
  return static_cast<DType>(place);
}

void check_entry(const TensorEntry& entry, const std::string& path) {
  if (entry.shape.size() > kMaxRank) {
    reject(path, "\"", entry.name, "\" has more than ", kMaxRank, " dimensions");
  }
  int64_t span = 1;
  for (const int64_t extent : entry.shape) {
    if (extent < 0 || extent > kMaxElements / span) {
      reject(path, "it is corrupt: \"", entry.name, "\" has an impossible size");
    }
    span *= std::max<int64_t>(extent, 1);
  }
  const auto width = static_cast<int64_t>(size_of(dtype_of(entry, path)));
  if (entry.begin < 0 || entry.end < entry.begin ||
      entry.end - entry.begin != element_count(entry.shape) * width) {
    reject(path, "it is corrupt: the offsets of \"", entry.name, "\" do not fit its shape");
  }
}

/// The positions of the entries, in the order of their bytes.
std::vector<size_t> file_order(const std::vector<TensorEntry>& entries) {
  std::vector<size_t> order(entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return std::pair(entries[a].begin, entries[a].end) <
           std::pair(entries[b].begin, entries[b].end);
  });
  return order;
}

}  // namespace

bool is_safetensors_file(const std::string& path) {
  InputFile file(path);
  std::array<char, 9> start{};
  if (file.remaining() < start.size()) return false;
  file.read(start.data(), start.size());
  return start.back() == '{';
}

std::string read_safetensors_header(const std::string& path) {
  InputFile file(path);
  return read_header(file, path);
}

NamedArrays load_safetensors(const std::string& path, const std::vector<TensorEntry>& entries) {
  InputFile file(path);
  read_header(file, path);
  const std::vector<size_t> order = file_order(entries);
  std::set<std::string_view> names;
  int64_t covered = 0;
  for (const size_t place : order) {
    const TensorEntry& entry = entries[place];
    check_entry(entry, path);
    if (!names.insert(entry.name).second) reject(path, "it has \"", entry.name, "\" twice");
    if (entry.begin != covered) {
      reject(path, "it is corrupt: \"", entry.name, "\" overlaps another array, or follows a gap");
    }
    covered = entry.end;
  }
  file.expect(static_cast<uint64_t>(covered));
  if (file.remaining() != static_cast<uint64_t>(covered)) {
    reject(path, "it is corrupt: it goes on after its last array");
  }

  NamedArrays contents;
  for (const TensorEntry& entry : entries) {
    // R has no arrays without dimensions.
    const Shape shape = entry.shape.empty() ? Shape{1} : entry.shape;
    contents.arrays.push_back(NDArray::empty(shape, {}, dtype_of(entry, path)));
    contents.names.push_back(entry.name);
  }
  for (const size_t place : order) {
    NDArray& array = contents.arrays[place];
    file.read(array.device().host_pointer(array.address()), array.bytes());
  }
  return contents;
}

std::vector<TensorEntry> safetensors_entries(const NamedArrays& contents) {
  ensure(contents.names.size() == contents.arrays.size(), "every array has a name");
  std::vector<TensorEntry> entries(contents.arrays.size());
  int64_t covered = 0;
  // With the widest types first, each array starts at a multiple of its element's size.
  for (const size_t width : {8, 4, 2, 1}) {
    for (size_t i = 0; i < entries.size(); ++i) {
      const NDArray& array = contents.arrays[i];
      if (size_of(array.dtype()) != width) continue;
      const int64_t end = covered + static_cast<int64_t>(array.bytes());
      entries[i] = {contents.names[i], std::string(kTypeNames[static_cast<size_t>(array.dtype())]),
                    array.shape(), covered, end};
      covered = end;
    }
  }
  return entries;
}

void save_safetensors(const std::string& path, std::string_view header,
                      const NamedArrays& contents) {
  std::string padded(header);
  padded.resize((header.size() + 7) / 8 * 8, ' ');
  const uint64_t length = padded.size();
  if (length > kMaxHeaderBytes) {
    fail(ErrorKind::kFile, "Cannot write \"", path, "\": its header would be larger than 16 MiB.");
  }
  AtomicFile file(path);
  file.write(&length, sizeof(length));
  file.write(padded.data(), padded.size());
  for (const size_t place : file_order(safetensors_entries(contents))) {
    const NDArray& array = contents.arrays[place];
    const NDArray on_host = array.context().type == DeviceType::kCpu ? array : array.copy_to({});
    file.write(on_host.device().host_pointer(on_host.address_to_read()), on_host.bytes());
  }
  file.commit();
}

}  // namespace mx
