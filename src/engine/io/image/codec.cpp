#include "io/image/codec.h"

#include <algorithm>

#include "base/error.h"
#include "build_config.h"

namespace mx::image {
namespace {

constexpr std::string_view kJpegStart = "\xFF\xD8";
constexpr std::string_view kPngStart = "\x89PNG";

bool starts_with(std::string_view bytes, std::string_view start) {
  return bytes.substr(0, start.size()) == start;
}

/// 0 beyond the end.
size_t number_at(std::string_view bytes, size_t at, size_t count, bool is_big_endian) {
  if (at > bytes.size() || count > bytes.size() - at) return 0;
  size_t number = 0;
  for (size_t i = 0; i < count; ++i) {
    number = number << 8 | static_cast<uint8_t>(bytes[at + (is_big_endian ? i : count - 1 - i)]);
  }
  return number;
}

int tiff_orientation(std::string_view tiff) {
  constexpr size_t kOrientationTag = 0x112;
  constexpr size_t kEntryBytes = 12;
  const auto number = [&](size_t at, size_t count) {
    return number_at(tiff, at, count, starts_with(tiff, "M"));
  };
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (number(entry, 2) == kOrientationTag) return static_cast<int>(number(entry + 8, 2));
  }
  return 0;
}

}  // namespace

std::vector<std::string> formats() {
  std::vector<std::string> names;
#ifdef MXNET_USE_JPEG
  names.emplace_back("jpeg");
#endif
#ifdef MXNET_USE_PNG
  names.emplace_back("png");
#endif
  return names;
}

bool is_jpeg_or_png(std::string_view bytes) {
  return starts_with(bytes, kJpegStart) || starts_with(bytes, kPngStart);
}

Image decode(std::string_view bytes, int64_t channels) {
  if (starts_with(bytes, kJpegStart)) return decode_jpeg(bytes, channels);
  if (starts_with(bytes, kPngStart)) return decode_png(bytes, channels);
  fail(ErrorKind::kFile, "It is neither a JPEG nor a PNG image.");
}

int exif_orientation(std::string_view segment) {
  constexpr std::string_view kStart("Exif\0\0", 6);
  return starts_with(segment, kStart) ? tiff_orientation(segment.substr(kStart.size())) : 0;
}

// The chunk may follow the pixels, where libpng would reach it only in a file without any flaw.
int png_orientation(std::string_view bytes) {
  constexpr size_t kSignatureBytes = 8;
  // A chunk is its length, its type, its contents and a checksum.
  constexpr size_t kFrameBytes = 12;
  bytes.remove_prefix(std::min(kSignatureBytes, bytes.size()));
  while (bytes.size() >= kFrameBytes) {
    const size_t length = std::min(number_at(bytes, 0, 4, true), bytes.size() - kFrameBytes);
    if (bytes.substr(4, 4) == "eXIf") return tiff_orientation(bytes.substr(8, length));
    bytes.remove_prefix(length + kFrameBytes);
  }
  return 0;
}

void lack_library(const char* format, const char* debian, const char* fedora) {
  fail(ErrorKind::kUnsupported, "The package was built without the library for ", format,
       " images. Install ", debian, " (Debian, Ubuntu) or ", fedora,
       " (Fedora), and then the package again.");
}

}  // namespace mx::image
