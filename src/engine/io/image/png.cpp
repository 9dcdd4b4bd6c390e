#include "build_config.h"
#include "io/image/codec.h"

#ifdef MXNET_USE_PNG

#include <png.h>

#include <csetjmp>
#include <cstdio>
#include <new>

#include "base/error.h"
#include "base/function_ref.h"

namespace mx::image {
namespace {

/// libpng's state. It turns failures into exceptions, which cannot be thrown through C.
class Codec {
 public:
  enum Direction { kRead, kWrite };

  explicit Codec(Direction direction) : direction_(direction) {
    const auto create = direction == kRead ? png_create_read_struct : png_create_write_struct;
    png = create(PNG_LIBPNG_VER_STRING, this, escape, [](png_structp, png_const_charp) {});
    info = png_create_info_struct(png);
  }
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;

  ~Codec() {
    if (direction_ == kRead) {
      png_destroy_read_struct(&png, &info, nullptr);
    } else {
      png_destroy_write_struct(&png, &info);
    }
  }

  /// `calls` is left by longjmp, so it must hold nothing with a destructor.
  void run(FunctionRef<void()> calls) {
    if (info == nullptr) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png)) != 0) fail(ErrorKind::kFile, "Bad PNG image (", message_, ").");
    calls();
  }

  png_structp png = nullptr;
  png_infop info = nullptr;

 private:
  [[noreturn]] static void escape(png_structp png, png_const_charp message) {
    auto* codec = static_cast<Codec*>(png_get_error_ptr(png));
    std::snprintf(codec->message_, sizeof(codec->message_), "%s", message);
    png_longjmp(png, 1);
  }

  Direction direction_;
  char message_[200] = {};
};

void take_bytes(png_structp png, png_bytep to, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) png_error(png, "it is cut short");
  rest.remove_prefix(rest.copy(reinterpret_cast<char*>(to), count));
}

void append_bytes(png_structp png, png_bytep from, size_t count) {
  try {
    static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(from), count);
    return;
  } catch (const std::bad_alloc&) {
    // A handler must not be left by longjmp.
  }
  png_error(png, "out of memory");
}

int64_t own_channels(png_structp png, png_infop info) {
  const int type = png_get_color_type(png, info);
  if ((type & PNG_COLOR_MASK_ALPHA) != 0 || png_get_valid(png, info, PNG_INFO_tRNS) != 0) return 4;
  return (type & PNG_COLOR_MASK_COLOR) != 0 ? 3 : 1;
}

/// A file has the high byte of a 16-bit level first.
void use_host_byte_order([[maybe_unused]] png_structp png) {
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
  png_set_swap(png);
#endif
}

/// libpng skips the conversions that an image does not need.
void ask_for_channels(png_structp png, int64_t channels) {
  png_set_expand(png);
  use_host_byte_order(png);
  if (channels == 1) {
    png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  } else {
    png_set_gray_to_rgb(png);
  }
  if (channels == 4) {
    png_set_add_alpha(png, 0xFFFF, PNG_FILLER_AFTER);
  } else {
    png_set_strip_alpha(png);
  }
}

int color_type(int64_t channels) {
  if (channels == 1) return PNG_COLOR_TYPE_GRAY;
  return channels == 3 ? PNG_COLOR_TYPE_RGB : PNG_COLOR_TYPE_RGB_ALPHA;
}

}  // namespace

Image decode_png(std::string_view bytes, int64_t channels) {
  const int orientation = png_orientation(bytes);
  Codec codec(Codec::kRead);
  png_structp png = codec.png;
  png_infop info = codec.info;
  codec.run([&] {
    png_set_read_fn(png, &bytes, take_bytes);
    // A chunk of text or a profile is given as much memory as it claims, unless it is skipped.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png, info);
  });
  if (channels == kOwnChannels) channels = own_channels(png, info);
  Image image({png_get_image_width(png, info), png_get_image_height(png, info)}, channels,
              png_get_bit_depth(png, info) == 16);
  codec.run([&] {
    ask_for_channels(png, channels);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    ensure(static_cast<int64_t>(png_get_rowbytes(png, info)) == image.row_bytes(),
           "libpng gives the channels that were asked for");
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t y = 0; y < image.height(); ++y) png_read_row(png, image.row(y), nullptr);
    }
  });
  return orient(image, orientation);
}

std::string encode_png(const Image& image, int compression) {
  std::string bytes;
  Codec codec(Codec::kWrite);
  codec.run([&] {
    png_set_write_fn(codec.png, &bytes, append_bytes, [](png_structp) {});
    png_set_compression_level(codec.png, compression);
    png_set_IHDR(codec.png, codec.info, static_cast<png_uint_32>(image.width()),
                 static_cast<png_uint_32>(image.height()), image.is_16_bit() ? 16 : 8,
                 color_type(image.channels()), PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(codec.png, codec.info);
    use_host_byte_order(codec.png);
    for (int64_t y = 0; y < image.height(); ++y) png_write_row(codec.png, image.row(y));
    png_write_end(codec.png, nullptr);
  });
  return bytes;
}

}  // namespace mx::image

#else

namespace mx::image {
namespace {
[[noreturn]] void lack_libpng() { lack_library("PNG", "libpng-dev", "libpng-devel"); }
}  // namespace

Image decode_png(std::string_view /*bytes*/, int64_t /*channels*/) { lack_libpng(); }
std::string encode_png(const Image& /*image*/, int /*compression*/) { lack_libpng(); }

}  // namespace mx::image

#endif
