#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/image/image.h"

// Nothing here prints. Damage is an error of kind kFile, to which the caller adds the file's name,
// and a library that the build lacks is one of kind kUnsupported.

namespace mx::image {

/// For `channels`: grey, RGB or RGBA, whichever loses nothing.
constexpr int64_t kOwnChannels = 0;

/// Those of "jpeg" and "png" that this build has.
std::vector<std::string> formats();

/// From the first 4 bytes of a file, or more.
bool is_jpeg_or_png(std::string_view bytes);

/// From a JPEG or PNG file's contents, upright, with 1, 3 or 4 channels. A PNG keeps 16 bits.
Image decode(std::string_view bytes, int64_t channels);

Image decode_jpeg(std::string_view bytes, int64_t channels);
Image decode_png(std::string_view bytes, int64_t channels);

/// `quality` is from 0 to 100. Alpha is dropped. The image must have 8 bits.
std::string encode_jpeg(const Image& image, int quality);
/// `compression` is from 0 to 9.
std::string encode_png(const Image& image, int compression);

/// From the contents of a JPEG's APP1 segment. 0 if it has none.
int exif_orientation(std::string_view segment);
/// From the contents of a PNG file. 0 if it has none.
int png_orientation(std::string_view bytes);

[[noreturn]] void lack_library(const char* format, const char* debian, const char* fedora);

}  // namespace mx::image
