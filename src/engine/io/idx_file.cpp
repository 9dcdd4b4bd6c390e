#include "io/idx_file.h"

#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <new>

#include "base/error.h"
#include "base/host.h"
#include "io/file.h"

namespace mx {
namespace {

constexpr uint8_t kUnsignedByteCode = 0x08;
/// Deflate cannot shrink anything by more than this.
constexpr uint64_t kMaxCompression = 1032;
constexpr size_t kChunkBytes = size_t{1} << 22;

/// zlib passes a file that is not compressed straight through.
class IdxReader {
 public:
  explicit IdxReader(const std::string& path) : path_(path), file_(path) {
    const int descriptor = file_.duplicate_descriptor();
    stream_ = gzdopen(descriptor, "rb");
    if (!stream_) {
      close(descriptor);
      throw std::bad_alloc();
    }
  }
  IdxReader(const IdxReader&) = delete;
  IdxReader& operator=(const IdxReader&) = delete;
  ~IdxReader() { gzclose(stream_); }

  ByteArray read() {
    ByteArray array{read_shape(), {}};
    const auto count = static_cast<size_t>(element_count(array.shape));
    file_.expect(gzdirect(stream_) ? count : count / kMaxCompression);
    while (array.values.size() < count) {
      const size_t done = array.values.size();
      const size_t bytes = std::min(kChunkBytes, count - done);
      array.values.resize(done + bytes);
      read_exactly(array.values.data() + done, bytes);
      host::check_interrupt();
    }
    // Reading on to the end is also what makes zlib compare its checksum.
    uint8_t extra = 0;
    if (read_up_to(&extra, 1) > 0) reject("it is corrupt, and holds more than its header says");
    return array;
  }

 private:
  [[noreturn]] void reject(const char* reason) const {
    fail(ErrorKind::kFile, "Cannot read \"", path_, "\": ", reason, ".");
  }

  size_t read_up_to(uint8_t* to, size_t bytes) {
    const int got = gzread(stream_, to, static_cast<unsigned>(bytes));
    int status = Z_OK;
    gzerror(stream_, &status);
    if (got < 0 || status != Z_OK) reject("its compressed data is truncated or corrupt");
    return static_cast<size_t>(got);
  }

  void read_exactly(uint8_t* to, size_t bytes) {
    if (read_up_to(to, bytes) != bytes) {
      reject("it is truncated or corrupt, and holds less than its header says");
    }
  }

  Shape read_shape() {
    std::array<uint8_t, 4> word{};
    read_up_to(word.data(), word.size());
    const int rank = word[3];
    if (word[0] != 0 || word[1] != 0 || word[2] != kUnsignedByteCode || rank < 1 ||
        rank > kMaxRank) {
      reject("it is not an IDX file of unsigned bytes, as MNIST's files are");
    }
    Shape shape(rank);
    int64_t count = 1;
    for (int64_t& extent : shape) {
      read_exactly(word.data(), word.size());
      for (const uint8_t byte : word) extent = extent * 256 + byte;
      if (extent == 0) reject("it holds no data");
      if (extent > kMaxElements / count) reject("it is corrupt, and claims an impossible size");
      count *= extent;
    }
    return shape;
  }

  std::string path_;
  InputFile file_;
  gzFile stream_ = nullptr;
};

}  // namespace

ByteArray read_idx_file(const std::string& path) { return IdxReader(path).read(); }

}  // namespace mx
