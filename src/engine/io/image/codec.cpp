#include "io/image/codec.h"

#include "base/error.h"
#include "build_config.h"

namespace mx::image {
namespace {

bool starts_with(std::string_view bytes, std::string_view start) {
  return bytes.substr(0, start.size()) == start;
}

/// 0 beyond the end.
size_t tiff_number(std::string_view tiff, size_t at, size_t bytes) {
  if (at > tiff.size() || bytes > tiff.size() - at) return 0;
  const bool is_big_endian = tiff[0] == 'M';
  size_t number = 0;
  for (size_t i = 0; i < bytes; ++i) {
    number = number << 8 | static_cast<uint8_t>(tiff[at + (is_big_endian ? i : bytes - 1 - i)]);
  }
  return number;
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

Image decode(std::string_view bytes, int64_t channels) {
  if (starts_with(bytes, "\xFF\xD8")) return decode_jpeg(bytes, channels);
  if (starts_with(bytes, "\x89PNG")) return decode_png(bytes, channels);
  fail(ErrorKind::kFile, "It is neither a JPEG nor a PNG image.");
}

int exif_orientation(std::string_view segment) {
  constexpr std::string_view kStart("Exif\0\0", 6);
  constexpr size_t kOrientationTag = 0x112;
  constexpr size_t kEntryBytes = 12;
  if (!starts_with(segment, kStart)) return 0;
  const std::string_view tiff = segment.substr(kStart.size());
  const size_t directory = tiff_number(tiff, 4, 4);
  for (size_t i = 0; i < tiff_number(tiff, directory, 2); ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (tiff_number(tiff, entry, 2) == kOrientationTag) {
      return static_cast<int>(tiff_number(tiff, entry + 8, 2));
    }
  }
  return 0;
}

void lack_library(const char* format, const char* debian, const char* fedora) {
  fail(ErrorKind::kUnsupported, "The package was built without the library for ", format,
       " images. Install ", debian, " (Debian, Ubuntu) or ", fedora,
       " (Fedora), and then the package again.");
}

}  // namespace mx::image
