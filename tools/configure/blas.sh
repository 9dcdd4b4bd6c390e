# A single-precision CBLAS. R's own BLAS need not have one, so it is not a candidate.

cblas_program='#include <cblas.h>
int main() {
  const float a = 2, b = 3;
  float c = 0;
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 1, 1, 1, 1, &a, 1, &b, 1, 0, &c, 1);
  return c != 6;
}'
openblas_program='#include <cblas.h>
int main() { return openblas_get_num_threads() < 1; }'

use_blas() {
  blas_name=$1
  cppflags="$cppflags -DMXNET_USE_CBLAS $2"
  libs="$3 $libs"
}

# try_cblas FLAGS LIBS
try_cblas() {
  runs "$cblas_program" "$1" "$2" || return 1
  if runs "$openblas_program" "$1" "$2"; then
    use_blas OpenBLAS "-DMXNET_USE_OPENBLAS $1" "$2"
  else
    use_blas CBLAS "$1" "$2"
  fi
}

# The flag for the cblas.h under a prefix, if it has one.
cblas_include_flag() {
  for folder in "$1/include/openblas" "$1/include"; do
    if [ -f "$folder/cblas.h" ]; then
      include_flag "$folder"
      return
    fi
  done
}

try_library_file() {
  folder=$(dirname "$1")
  try_cblas "$(cblas_include_flag "$(dirname "$folder")")" \
    "$(library_folder_flags "$folder") $(quote "$1")"
}

try_openblas_prefix() {
  for file in "$1"/lib*/libopenblas.so "$1"/lib/libopenblas.dylib "$1"/lib/libopenblas*.a; do
    [ -f "$file" ] && try_library_file "$file" && return
  done
  return 1
}

try_accelerate() {
  [ "$(uname)" = Darwin ] || return 1
  frameworks=$(xcrun --show-sdk-path)/System/Library/Frameworks
  set -- "$(include_flag "$frameworks/Accelerate.framework/Frameworks/vecLib.framework/Headers")"
  runs "$cblas_program" "$1" '-framework Accelerate' &&
    use_blas Accelerate "-DMXNET_USE_ACCELERATE $1" '-framework Accelerate'
}

# Fedora and Rtools keep the header in include/openblas; Rtools' library is static.
try_system_openblas() {
  if on_windows; then
    try_cblas "$(cblas_include_flag "$(r_config R_TOOLS_SOFT)")" "-lopenblas $(r_config FLIBS)"
  else
    try_cblas "$(cblas_include_flag /usr)" -lopenblas
  fi
}

try_named_blas() {
  if [ -d "$1" ]; then
    try_openblas_prefix "$(absolute_path "$1")"
  elif [ -f "$1" ]; then
    try_library_file "$(absolute_path "$1")"
  else
    try_blas_flags "$1"
  fi
}

try_blas_flags() {
  eval "set -- $1"
  compile_flags='' link_flags=''
  for flag; do
    case $flag in
      -I* | -D*) compile_flags="$compile_flags $(quote "$flag")" ;;
      -L*) link_flags="$link_flags $(library_folder_flags "${flag#-L}")" ;;
      *) link_flags="$link_flags $(quote "$flag")" ;;
    esac
  done
  try_cblas "$compile_flags" "$link_flags"
}

find_blas() {
  blas_name=none
  case $1 in
    no) ;;
    '') try_accelerate || try_system_openblas || try_openblas_prefix /opt/OpenBLAS || true ;;
    *) try_named_blas "$1" || die "no CBLAS links and runs with --with-blas=$1 (see config.log)." ;;
  esac
  define MXNET_BLAS_NAME "$blas_name"
  if [ "$blas_name" = none ]; then
    report BLAS "none: the engine's own matrix product serves"
  else
    report BLAS "$blas_name"
  fi
}
