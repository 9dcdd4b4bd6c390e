#include "io/text_source.h"

#include <zlib.h>

#include <algorithm>
#include <new>
#include <utility>

#include "base/error.h"
#include "base/host.h"

namespace mx {
namespace {

constexpr uint64_t kBlockBytes = 1 << 16;
/// How zlib is told to expect gzip's header and checksum.
constexpr int kGzipWindowBits = 16 + MAX_WBITS;

bool is_gzipped(const InputFile& file) {
  unsigned char start[2] = {};
  if (file.remaining() >= sizeof(start)) file.read_at(0, start, sizeof(start));
  return start[0] == 0x1F && start[1] == 0x8B;
}

std::shared_ptr<z_stream> make_inflater() {
  std::shared_ptr<z_stream> stream(new z_stream{}, [](z_stream* ended) {
    inflateEnd(ended);
    delete ended;
  });
  if (inflateInit2(stream.get(), kGzipWindowBits) != Z_OK) throw std::bad_alloc();
  return stream;
}

}  // namespace

TextSource::TextSource(std::string path, const Encoding& encoding)
    : path_(std::move(path)), file_(path_), decoder_(encoding ? encoding() : nullptr) {
  if (is_gzipped(file_)) inflater_ = make_inflater();
}

void TextSource::read(std::string& block) {
  read_unpacked(block);
  if (!decoder_) return;
  while (!block.empty()) {
    undecoded_ += block;
    block.clear();
    if (!decoder_(undecoded_, block)) reject("it is not in the given `fileEncoding`");
    if (!block.empty()) return;
    read_unpacked(block);
  }
  if (!undecoded_.empty()) reject("it is cut short, or is not in the given `fileEncoding`");
}

void TextSource::read_stored(std::string& block) {
  host::check_interrupt();
  block.resize(std::min(kBlockBytes, file_.remaining() - offset_));
  file_.read_at(offset_, block.data(), block.size());
  offset_ += block.size();
}

/// A gzip file may be several members, end to end.
void TextSource::read_unpacked(std::string& block) {
  if (!inflater_) return read_stored(block);
  z_stream& stream = *inflater_;
  block.resize(kBlockBytes);
  stream.next_out = reinterpret_cast<Bytef*>(block.data());
  stream.avail_out = kBlockBytes;
  while (stream.avail_out == kBlockBytes) {
    if (stream.avail_in == 0) {
      read_stored(packed_);
      stream.next_in = reinterpret_cast<Bytef*>(packed_.data());
      stream.avail_in = static_cast<uInt>(packed_.size());
      if (packed_.empty() && !is_inside_member_) break;
    }
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) reject("its gzip data is damaged or cut short");
    is_inside_member_ = status == Z_OK;
    if (!is_inside_member_) inflateReset(&stream);
  }
  block.resize(kBlockBytes - stream.avail_out);
}

void TextSource::reject(const char* reason) const {
  fail(ErrorKind::kFile, "Cannot read \"", path_, "\": ", reason, ".");
}

}  // namespace mx
