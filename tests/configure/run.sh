#!/usr/bin/env bash
# Runs the real configure over a made-up package and made-up libraries, all under an awkward path.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
top=$(mktemp -d)
trap 'rm -rf "$top"' EXIT
work="$top/José's #1 files"
package=$work/package
# shellcheck source=tests/configure/harness.sh
. "$root/tests/configure/harness.sh"
unset R_MAKEVARS_USER

make_package() {
  mkdir -p "$package"/{tools,src}
  cp -r "$root"/{configure,configure.win,cleanup} "$package"
  cp -r "$root/tools/configure" "$package/tools"
  cp "$root/src/Makevars.in" "$package/src"
  put "$package/DESCRIPTION" 'Package: mxnet' 'Version: 0.1'
  put "$package/NAMESPACE" 'useDynLib(mxnet)'
  put "$package/src/engine/core.cpp" ''
  put "$package/src/engine/backend/gpu/cuda/driver.cpp" '#include <cuda.h>' \
    'static_assert(MADE_UP_TOOLKIT);'
  put "$package/src/engine/backend/gpu/opencl/queue.cpp" ''
}

make_cuda() {
  put "$1/include/cuda.h" "#define CUDA_VERSION $2" '#define MADE_UP_TOOLKIT 1'
  touch "$1"/include/{nvrtc,cublas_v2}.h
}

make_cudnn() {
  put "$1/include/cudnn_version.h" "#define CUDNN_MAJOR $2" '#define CUDNN_MINOR 3'
  touch "$1/include/cudnn.h"
}

# make_blas PREFIX RESULT: a CBLAS whose every product is RESULT. configure asks for 2 * 3.
make_blas() {
  put "$1/include/cblas.h" 'enum { CblasRowMajor, CblasNoTrans };' \
    'void cblas_sgemm(int, int, int, int, int, int, float, const float*, int, const float*, int,' \
    '                 float, float* c, int);'
  put "$1/lib/blas.cpp" "$(sed "s/int);/int) { *c = $2; }/" "$1/include/cblas.h")"
  c++ -shared -fpic -Wl,-soname,libmadeup.so "$1/lib/blas.cpp" -o "$1/lib/libmadeup.so"
}

# make_png PREFIX RESULT: a libpng that gives RESULT for a decoder. A mismatched one gives null.
make_png() {
  put "$1/include/png.h" '#define PNG_LIBPNG_VER_STRING ""' \
    'const char* png_create_read_struct(const char* version, void*, void*, void*);'
  put "$1/lib/png.cpp" "$(sed "s/);/) { return $2; }/" "$1/include/png.h")"
  c++ -shared -fpic -Wl,-soname,libpng.so.99 "$1/lib/png.cpp" -o "$1/lib/libpng.so.99"
  ln -s libpng.so.99 "$1/lib/libpng.so"
}

# make_r FOLDER COMPILER [NAME=VALUE]...: an R with this configuration.
make_r() {
  local setting lines=()
  for setting in "CXX17=$2" CXX17STD=-std=c++17 "${@:3}"; do
    lines+=("[ \"\$3\" = ${setting%%=*} ] && echo '${setting#*=}'")
  done
  put_script "$1/bin/R" "${lines[@]}"
}

# make_clblast PREFIX HEADER: a CLBlast that includes this header of OpenCL.
make_clblast() {
  put "$1/include/clblast_c.h" "#include <$2>" '#define MADE_UP_CLBLAST 1'
}

# make_wheel PREFIX CUDA: cuDNN as pip installs it.
make_wheel() {
  local packages=$1/lib/python3.12/site-packages
  make_cudnn "$packages/nvidia/cudnn" 9
  mkdir -p "$packages/nvidia_cudnn_cu$2-9.3.0.dist-info"
}

# An active environment, whose tools and libraries all fail.
make_conda() {
  local tool
  for tool in x86_64-conda-linux-gnu-c++ pkg-config libpng-config; do
    put_script "$1/bin/$tool" 'exit 1'
  done
  put "$1/include/zlib.h" '#error'
  put "$1/include/cblas.h" '#error'
  put "$1/lib/libz.so" 'not a library'
  put "$1/lib/libopenblas.so" 'not a library'
}

# Options that come later win, so a test switches on only what it needs.
configure() {
  "${script:-./configure}" --without-{blas,cuda,opencl,jpeg,png} "$@" >output 2>&1
}

install() {
  MXNET_CONFIGURE_ARGS="$(echo --without-{blas,cuda,opencl,jpeg,png}) $1" \
    R CMD INSTALL -l "$top/library" . >output 2>&1
}

on_windows() { PATH=$top/rtools:$PATH script=./configure.win "$@"; }
on_macos() { PATH=$top/macos:$PATH "$@"; }
refuses() { ! configure "${@:2}" && has output "$1"; }

test_nothing_optional_is_needed() {
  configure
  has src/engine/build_config.h 'MXNET_BLAS_NAME "none"'
  lacks src/engine/build_config.h MXNET_USE
  has src/Makevars engine/core.cpp
  lacks src/Makevars backend/gpu
}

test_old_objects_are_removed() {
  touch src/engine/core.o
  configure
  [[ ! -e src/engine/core.o ]]
}

test_libraries_in_odd_folders_install_and_load() {
  put src/engine/product.cpp '#include <cblas.h>' 'auto product = cblas_sgemm;' \
    '#include <png.h>' 'auto decoder = png_create_read_struct;'
  MXNET_CONFIGURE_ARGS="--with-blas=\"$work/blas/lib/libmadeup.so\" --with-cuda=\"$work/cuda12\" \
    --with-png=\"$work/png\" --without-cudnn --without-opencl" \
    R CMD INSTALL -l "$top/library" . >output 2>&1
  rm src/engine/product.cpp
  has output driver.cpp
  has src/engine/build_config.h 'MXNET_BLAS_NAME "CBLAS"'
  ldd "$top/library/mxnet/libs/mxnet.so" >libraries
  has libraries "$work/blas/lib/libmadeup.so"
  has libraries "$work/png/lib/libpng.so.99"
}

test_a_blas_that_computes_wrongly_is_refused() {
  refuses 'no CBLAS links and runs' --with-blas="$work/wrong/lib/libmadeup.so"
}

test_image_libraries_are_found_one_by_one() {
  configure --with-jpeg=
  has src/engine/build_config.h MXNET_USE_JPEG
  has src/Makevars -ljpeg
  lacks src/engine/build_config.h MXNET_USE_PNG
  lacks src/Makevars -lpng
}

test_a_broken_image_library_is_passed_over_unless_named() {
  put "$top/broken/jpeglib.h" '#error'
  CPLUS_INCLUDE_PATH=$top/broken configure --with-jpeg=
  has output 'not found (needs libjpeg)'
  lacks src/Makevars -ljpeg
  refuses 'no libpng links and runs' --with-png="$work/mismatched"
}

test_the_option_beats_the_environment() {
  CUDA_HOME=$work/cuda13 CUDNN_HOME=$work/cudnn9 configure --with-cuda="$work/cuda12"
  has src/engine/build_config.h "MXNET_CUDA_HOME \"$work/cuda12\""
  has src/engine/build_config.h "MXNET_CUDNN_HOME \"$work/cudnn9\""
  has output 'CUDA      12.4'
  lacks src/Makevars -lcu
}

test_an_old_toolkit_is_passed_over_unless_named() {
  CUDA_HOME=$work/cuda11 CUDA_PATH=$work/cuda13 configure --with-cuda= --without-cudnn
  has src/engine/build_config.h "MXNET_CUDA_HOME \"$work/cuda13\""
  refuses '12 or later' --with-cuda="$work/cuda11"
  refuses '9 or later' --with-cuda="$work/cuda12" --with-cudnn="$work/cudnn8"
}

test_toolkits_are_taken_in_the_documented_order() {
  put_script "$work/cuda13/bin/nvcc" ''
  PATH=$work/cuda13/bin:$PATH
  CUDA_HOME=$work/cuda12 CUDA_PATH=$work/cuda13 configure --with-cuda=
  has output "12.4 in $work/cuda12"
  CUDA_PATH=$work/cuda12 configure --with-cuda=
  has output "12.4 in $work/cuda12"
  lacks src/Makevars cuda13
  configure --with-cuda=
  has output "13.0 in $work/cuda13"
}

test_of_numbered_folders_the_newest_comes_first() {
  . tools/configure/gpu.sh
  newest_first /x/cuda-12.9 /x/cuda-12.10 /x/cuda-9.2 /x/cuda-13 /x/cuda-12 | xargs >output
  has output '/x/cuda-13 /x/cuda-12.10 /x/cuda-12.9 /x/cuda-12 /x/cuda-9.2'
}

test_cudnn_brings_no_other_toolkit_along() {
  make_cuda "$work/bundle13" 13000
  make_cuda "$work/bundle12" 12060
  make_cudnn "$work/bundle13" 9
  make_cudnn "$work/bundle12" 9
  CUDNN_HOME=$work/bundle13 configure --with-cuda="$work/cuda12"
  lacks src/Makevars bundle13
  refuses 'for CUDA 12' --with-cuda="$work/cuda12" --with-cudnn="$work/bundle13"
  configure --with-cuda="$work/cuda12" --with-cudnn="$work/bundle12"
  grep -q 'cuda12/include.*bundle12/include' src/Makevars
}

test_a_cudnn_wheel_must_match_the_toolkit() {
  # The system's own cuDNN would come first.
  ! compgen -G '/usr/include/*/cudnn_version.h' >/dev/null || return 0
  [[ ! -e /usr/include/cudnn_version.h && ! -e /usr/local/include/cudnn_version.h ]] || return 0
  make_wheel "$work/venv" 13
  make_wheel "$work/env" 12
  VIRTUAL_ENV=$work/venv CONDA_PREFIX=$work/env configure --with-cuda="$work/cuda12"
  has output "9.3 in $work/env/lib/python3.12/site-packages/nvidia/cudnn"
  VIRTUAL_ENV=$work/venv CONDA_PREFIX=$work/env configure --with-cuda="$work/cuda13"
  has output "9.3 in $work/venv/lib/python3.12/site-packages/nvidia/cudnn"
}

test_the_systems_opencl_needs_no_folder() {
  configure --with-opencl=
  has src/engine/build_config.h MXNET_USE_OPENCL
  lacks src/engine/build_config.h MXNET_OPENCL_HOME
  has src/Makevars opencl/queue.cpp
}

test_a_named_clblast_is_compiled_against_and_recorded() {
  trap ': >src/engine/backend/gpu/opencl/queue.cpp' EXIT
  make_clblast "$work/clblast" cstddef
  put src/engine/backend/gpu/opencl/queue.cpp '#include <clblast_c.h>' \
    'static_assert(MADE_UP_CLBLAST);'
  install "--with-opencl=\"$work/clblast\""
  has output queue.cpp
  has src/engine/build_config.h "MXNET_OPENCL_HOME \"$work/clblast\""
  lacks src/Makevars -lclblast
  refuses 'headers of OpenCL and CLBlast' --with-opencl="$work/blas"
}

test_macos_finds_its_own_opencl_and_homebrews_clblast() {
  # A system that has Apple's header, and neither Khronos's nor CLBlast.
  put "$top/sdk/OpenCL/opencl.h" ''
  put "$top/sdk/CL/cl.h" '#error'
  put "$top/sdk/clblast_c.h" '#error'
  make_clblast "$work/brew/opt/clblast" OpenCL/opencl.h
  export CPLUS_INCLUDE_PATH=$top/sdk
  HOMEBREW_PREFIX=$work/nothing on_macos configure --with-opencl=
  lacks src/engine/build_config.h MXNET_USE_OPENCL
  HOMEBREW_PREFIX=$work/brew on_macos configure --with-opencl=
  has src/engine/build_config.h MXNET_USE_OPENCL
  has src/engine/build_config.h "MXNET_OPENCL_HOME \"$work/brew/opt/clblast\""
}

test_macos_is_new_enough_for_the_file_system_library() {
  on_macos configure
  lacks src/Makevars version-min
  put "$top/old-sdk/filesystem" '#error'
  # shellcheck disable=SC2016
  put_script "$top/apple-clang" 'for flag; do' '  shift' \
    '  [ "$flag" = -mmacosx-version-min=10.15 ] || set -- "$@" "$flag"' 'done' 'exec c++ "$@"'
  make_r "$top/r" "$top/apple-clang"
  R_HOME=$top/r CPLUS_INCLUDE_PATH=$top/old-sdk on_macos configure
  grep -q 'CXXFLAGS.*version-min=10.15' src/Makevars
}

test_gcc_8_gets_its_file_system_library_and_older_ones_are_named() {
  configure
  lacks src/Makevars stdc++fs
  put "$top/gcc8/cstddef" '#undef _GLIBCXX_RELEASE' '#define _GLIBCXX_RELEASE 8' '#include <stddef.h>'
  CPLUS_INCLUDE_PATH=$top/gcc8 configure
  has src/Makevars -lstdc++fs
  make_r "$top/r" 'c++ -nostdinc++'
  R_HOME=$top/r refuses 'needs GCC 8 or later'
}

test_debug_information_is_dropped_unless_asked_for() {
  trap ': >src/engine/core.cpp' EXIT
  put src/engine/core.cpp 'int traceable() { return 1; }'
  put "$top/Makevars" 'CXX17FLAGS = -g'
  export R_MAKEVARS_USER=$top/Makevars
  install ''
  lacks "$top/library/mxnet/libs/mxnet.so" .debug_info
  has "$top/library/mxnet/libs/mxnet.so" traceable
  install --keep-debug-info
  has "$top/library/mxnet/libs/mxnet.so" .debug_info
}

test_lapack_is_that_of_r_and_needs_no_fortran_compiler() {
  trap ': >src/engine/core.cpp' EXIT
  put src/engine/core.cpp 'extern "C" void dgetrf_();' 'auto routine = dgetrf_;'
  put "$top/Makevars" 'FLIBS = -lno-such-fortran'
  R_MAKEVARS_USER=$top/Makevars install ''
  has output "$(R CMD config LAPACK_LIBS)"
  make_r "$top/r" c++ LAPACK_LIBS=-lno-such-lapack
  R_HOME=$top/r refuses 'needs the LAPACK that R uses'
}

test_an_active_conda_environment_changes_nothing() {
  configure --with-blas= --with-png=
  cp src/Makevars expected
  local conda=$top/conda
  make_conda "$conda"
  PATH=$conda/bin:$PATH CONDA_PREFIX=$conda CXX=x86_64-conda-linux-gnu-c++ \
    CPPFLAGS="-isystem $conda/include" CXXFLAGS="-isystem $conda/include" LDFLAGS=-L$conda/lib \
    PKG_CONFIG_PATH=$conda/lib/pkgconfig configure --with-blas= --with-png=
  has output OpenBLAS
  lacks output conda
  diff expected src/Makevars
}

test_a_second_install_reuses_nothing() {
  trap 'rm src/engine/flavour.cpp src/engine/last.cpp' EXIT
  put src/engine/flavour.cpp '#include "build_config.h"' '#if MXNET_USE_CUDA' \
    'const char* flavour = "with a toolkit";' '#else' 'const char* flavour = "plain";' '#endif'
  put src/engine/last.cpp '#error'
  install "--with-cuda=\"$work/cuda12\"" && return 1
  [[ -e src/engine/flavour.o ]]
  put src/engine/last.cpp ''
  install --without-cuda
  lacks "$top/library/mxnet/libs/mxnet.so" 'with a toolkit'
  install "--with-cuda=\"$work/cuda12\""
  has "$top/library/mxnet/libs/mxnet.so" 'with a toolkit'
}

test_an_unknown_option_lists_the_choices() {
  refuses '--with-cuda=DIR' --with-cdua=/opt
}

test_no_compiler_and_32_bit_r_say_what_to_do() {
  make_r "$top/r" no-such-compiler
  R_HOME=$top/r refuses 'needs a working C++17 compiler'
  R_ARCH=/i386 refuses --no-multiarch
}

test_windows_says_what_to_do_in_one_sentence() {
  make_r "$top/r" no-such-compiler
  R_HOME=$top/r on_windows refuses 'install the Rtools that matches your R.'
  [[ $(wc -l <output) == 1 ]]
  R_ARCH=/i386 on_windows refuses 'run 64-bit R and install with --no-multiarch.'
  [[ $(wc -l <output) == 1 ]]
}

test_windows_finds_cuda_and_the_cudnn_for_it() {
  make_cudnn "$top/staging" 9
  mkdir -p "$work/CUDNN/include"
  mv "$top/staging/include" "$work/CUDNN/include/12.6"
  put "$work/CUDNN/include/11.8/cudnn_version.h" '#error'
  CUDA_PATH=$work/cuda12 CUDNN_HOME=$work/CUDNN on_windows configure --with-cuda=
  has src/engine/build_config.h "MXNET_CUDA_HOME \"$work/cuda12\""
  has src/Makevars.win CUDNN/include/12.6
  lacks src/Makevars.win -ldl
}

test_windows_finds_openblas_where_r_says_that_rtools_is() {
  local soft=$top/rtools/soft
  put "$soft/include/openblas/cblas.h" '#include_next <cblas.h>'
  make_r "$top/r" c++ "R_TOOLS_SOFT=$soft"
  R_HOME=$top/r on_windows configure --with-blas=
  has src/Makevars.win "$soft/include/openblas"
}

test_windows_uses_avx_only_with_a_safe_assembler() {
  put_script "$top/old-mingw" 'case "$*" in *unaligned-vector*) exit 1 ;; esac' 'exec c++ "$@"'
  make_r "$top/r" "$top/old-mingw"
  R_HOME=$top/r on_windows configure
  has src/Makevars.win -DMXNET_NO_AVX
  lacks src/Makevars.win unaligned-vector
}

make_package
make_cuda "$work/cuda11" 11080
make_cuda "$work/cuda12" 12040
make_cuda "$work/cuda13" 13000
make_cudnn "$work/cudnn8" 8
make_cudnn "$work/cudnn9" 9
make_blas "$work/blas" 6
make_blas "$work/wrong" 5
make_png "$work/png" version
make_png "$work/mismatched" nullptr
# shellcheck disable=SC2016
put_script "$top/rtools/cygpath" 'printf "%s\n" "$2"'
put_script "$top/macos/uname" 'echo Darwin'
mkdir "$top/library"
cd "$package"

run_tests configure
