#include "build_config.h"
#include "io/image/codec.h"

#ifdef MXNET_USE_JPEG

#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <vector>

// After <cstdio>, whose types it needs.
#include <jpeglib.h>
// After jpeglib.h, whose version decides the messages' numbers.
#include <jerror.h>

#include "base/error.h"
#include "base/function_ref.h"

namespace mx::image {
namespace {

/// Turns libjpeg's failures into exceptions, which cannot be thrown through C.
class Guard : public jpeg_error_mgr {
 public:
  Guard() : jpeg_error_mgr() {
    jpeg_std_error(this);
    error_exit = escape;
    emit_message = escape_if_pixels_are_lost;
  }

  /// `calls` is left by longjmp, so it must hold nothing with a destructor.
  void run(FunctionRef<void()> calls) {
    if (setjmp(exit_) != 0) fail(ErrorKind::kFile, "Bad JPEG image (", message_, ").");
    calls();
  }

 private:
  [[noreturn]] static void escape(j_common_ptr codec) {
    auto* guard = static_cast<Guard*>(codec->err);
    guard->format_message(codec, guard->message_);
    std::longjmp(guard->exit_, 1);
  }

  /// libjpeg only warns where it makes pixels up. Its other warnings are about flaws that many
  /// sound photos have, such as stray bytes or no end marker.
  static void escape_if_pixels_are_lost(j_common_ptr codec, int /*level*/) {
    switch (codec->err->msg_code) {
      case JWRN_JPEG_EOF:
        if (reinterpret_cast<j_decompress_ptr>(codec)->progressive_mode) escape(codec);
        break;
      case JWRN_HIT_MARKER:
      case JWRN_HUFF_BAD_CODE:
      case JWRN_MUST_RESYNC:
      case JWRN_BOGUS_PROGRESSION:
        escape(codec);
      default:
        break;
    }
  }

  std::jmp_buf exit_{};
  char message_[JMSG_LENGTH_MAX] = {};
};

template <class State>
struct Codec : State {
  Codec() : State() { this->err = &guard; }
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  ~Codec() { jpeg_destroy(reinterpret_cast<j_common_ptr>(static_cast<State*>(this))); }

  Guard guard;
};

/// Collects what the encoder writes. jpeg_mem_dest() would leak its buffer on a failure.
class Sink : public jpeg_destination_mgr {
 public:
  Sink() : jpeg_destination_mgr() {
    init_destination = term_destination = [](j_compress_ptr) {};
    empty_output_buffer = [](j_compress_ptr encoder) {
      if (!static_cast<Sink*>(encoder->dest)->grow()) ERREXIT1(encoder, JERR_OUT_OF_MEMORY, 0);
      return static_cast<boolean>(TRUE);
    };
    offer_from(0);
  }

  std::string written() const { return bytes_.substr(0, bytes_.size() - free_in_buffer); }

 private:
  void offer_from(size_t used) {
    bytes_.resize(2 * used + 4096);
    next_output_byte = reinterpret_cast<JOCTET*>(bytes_.data()) + used;
    free_in_buffer = bytes_.size() - used;
  }

  bool grow() {
    try {
      offer_from(bytes_.size());
      return true;
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

  std::string bytes_;
};

int orientation_of(const jpeg_decompress_struct& decoder) {
  for (auto* marker = decoder.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view segment(reinterpret_cast<char*>(marker->data), marker->data_length);
    if (const int orientation = exif_orientation(segment)) return orientation;
  }
  return 0;
}

/// What libjpeg does not convert: inks, which Adobe stores inverted, and an opaque alpha.
Image convert(const Image& image, int64_t channels) {
  Image result(image.size(), channels);
  for (int64_t y = 0; y < image.height(); ++y) {
    for (int64_t x = 0; x < image.width(); ++x) {
      const uint8_t* from = image.pixel(x, y);
      const float light = image.channels() == 4 ? static_cast<float>(from[3]) / 255 : 1;
      uint8_t colour[4] = {0, 0, 0, 255};
      for (int c = 0; c < 3; ++c) colour[c] = saturate(light * static_cast<float>(from[c]));
      if (channels == 1) colour[0] = saturate(luma(colour));
      std::copy_n(colour, channels, result.pixel(x, y));
    }
  }
  return result;
}

}  // namespace

Image decode_jpeg(std::string_view bytes, int64_t channels) {
  Codec<jpeg_decompress_struct> decoder;
  decoder.guard.run([&] {
    jpeg_create_decompress(&decoder);
    jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&decoder, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&decoder, TRUE);
  });
  if (channels == kOwnChannels) channels = decoder.num_components == 1 ? 1 : 3;
  const bool has_inks = decoder.num_components == 4;
  decoder.out_color_space = has_inks ? JCS_CMYK : channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  Image image({decoder.image_width, decoder.image_height},
              has_inks ? 4 : std::min<int64_t>(channels, 3));
  decoder.guard.run([&] {
    jpeg_start_decompress(&decoder);
    while (decoder.output_scanline < decoder.output_height) {
      JSAMPROW row = image.row(decoder.output_scanline);
      jpeg_read_scanlines(&decoder, &row, 1);
    }
  });
  if (has_inks || channels == 4) image = convert(image, channels);
  return orient(image, orientation_of(decoder));
}

std::string encode_jpeg(const Image& image, int quality) {
  Sink sink;
  std::vector<uint8_t> opaque(image.width() * 3);
  Codec<jpeg_compress_struct> encoder;
  encoder.guard.run([&] {
    jpeg_create_compress(&encoder);
    encoder.dest = &sink;
    encoder.image_width = static_cast<JDIMENSION>(image.width());
    encoder.image_height = static_cast<JDIMENSION>(image.height());
    encoder.input_components = image.channels() == 1 ? 1 : 3;
    encoder.in_color_space = image.channels() == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&encoder);
    jpeg_set_quality(&encoder, quality, TRUE);
    jpeg_start_compress(&encoder, TRUE);
    for (int64_t y = 0; y < image.height(); ++y) {
      JSAMPROW row = image.row(y);
      if (image.channels() == 4) {
        row = opaque.data();
        for (int64_t x = 0; x < image.width(); ++x) std::copy_n(image.pixel(x, y), 3, row + 3 * x);
      }
      jpeg_write_scanlines(&encoder, &row, 1);
    }
    jpeg_finish_compress(&encoder);
  });
  return sink.written();
}

}  // namespace mx::image

#else

namespace mx::image {
namespace {
[[noreturn]] void lack_libjpeg() { lack_library("JPEG", "libjpeg-dev", "libjpeg-turbo-devel"); }
}  // namespace

Image decode_jpeg(std::string_view /*bytes*/, int64_t /*channels*/) { lack_libjpeg(); }
std::string encode_jpeg(const Image& /*image*/, int /*quality*/) { lack_libjpeg(); }

}  // namespace mx::image

#endif
