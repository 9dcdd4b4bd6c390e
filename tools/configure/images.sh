# libjpeg and libpng. Without one, the package still builds and refuses images of that format.

# Each program fails if the header and the library are of different versions.
jpeg_program='#include <cstdio>
#include <jpeglib.h>
int main() {
  jpeg_decompress_struct decoder;
  jpeg_error_mgr errors;
  decoder.err = jpeg_std_error(&errors);
  jpeg_create_decompress(&decoder);
  const unsigned char byte = 0;
  jpeg_mem_src(&decoder, &byte, 1);
}'
png_program='#include <png.h>
int main() { return !png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr); }'

# try_image_library PROGRAM LIBS [PREFIX]
try_image_library() {
  compile_flags='' link_flags=$2
  if [ $# -eq 3 ]; then
    prefix=$(absolute_path "$3")
    folder=$prefix/lib
    [ -d "$folder" ] || folder=$prefix/lib64
    [ -d "$folder" ] || return 1
    compile_flags=$(include_flag "$prefix/include")
    link_flags="$(library_folder_flags "$folder") $2"
  fi
  runs "$1" "$compile_flags" "$link_flags" || return 1
  cppflags="$cppflags $compile_flags"
  libs="$link_flags $libs"
}

# find_image_library FORMAT NAME PROGRAM LIBS WHERE
find_image_library() {
  case $5 in
    no) report "$1" off && return ;;
    '')
      if ! try_image_library "$3" "$4" && ! try_image_library "$3" "$4" /opt/homebrew; then
        report "$1" "not found (needs lib$2)" && return
      fi
      ;;
    *)
      try_image_library "$3" "$4" "$5" ||
        die "no lib$2 links and runs with --with-$2=$5 (see config.log)."
      ;;
  esac
  define "MXNET_USE_$1"
  report "$1" "with lib$2"
}

find_jpeg() {
  find_image_library JPEG jpeg "$jpeg_program" -ljpeg "$1"
}

# Rtools' libpng is static, and so needs zlib after it.
find_png() {
  find_image_library PNG png "$png_program" '-lpng -lz' "$1"
}
