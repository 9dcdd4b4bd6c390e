#!/usr/bin/env bash
# Checks the platforms that CI leaves out, from Debian on x86-64. It installs what they need.
# Usage: tools/platforms.sh [windows | macos | arm | oldest | clang | conda | oclgrind]...
# windows needs the CUDA toolkit's headers, and arm, oldest and conda need micromamba on the PATH.
# macos and oldest only compile, and MXNET_ONLY=PATTERN keeps them to the sources that match.
set -euo pipefail
cd "$(dirname "$0")/.."
. tools/common.sh
export LANG=C.UTF-8
top=$PWD/build/platforms

# cross_build NAME SYSTEM PROCESSOR COMPILER_PREFIX CMAKE_OPTION...
cross_build() {
  need_packages cmake ninja-build ccache googletest
  cmake -S tools -B "$top/$1" -G Ninja --log-level=WARNING -DCMAKE_SYSTEM_NAME="$2" \
    -DCMAKE_SYSTEM_PROCESSOR="$3" -DCMAKE_CXX_COMPILER="${4/@/g++}" -DCMAKE_C_COMPILER="${4/@/gcc}" \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_EXE_LINKER_FLAGS=-static -DMXNET_WERROR=ON \
    -DMXNET_TESTS=ON -DMXNET_GTEST_SOURCE=/usr/src/googletest -DMXNET_LIBRARY=OFF \
    -DMXNET_WITH_BLAS=OFF -DMXNET_WITH_LAPACK=OFF -DMXNET_WITH_IMAGES=OFF "${@:5}"
  cmake --build "$top/$1" --parallel "$cores" --target engine_tests -- -k 0
}

# in_shards COMMAND...: a process for each core shares the tests.
in_shards() {
  seq 0 $((cores - 1)) | GTEST_TOTAL_SHARDS=$cores xargs -P "$cores" -I {} \
    env GTEST_SHARD_INDEX={} "$@" --gtest_brief=1
}

# need_conda NAME ARGUMENT...: makes $cache/NAME an environment from conda-forge. One that was made
# with other arguments is made again, since tests skip silently without their packages.
need_conda() {
  grep -sqxF -- "$*" "$cache/$1/arguments" && return
  rm -rf "${cache:?}/$1"
  micromamba create --yes --quiet --prefix "$cache/$1" --override-channels -c conda-forge "${@:2}"
  echo "$*" >"$cache/$1/arguments"
}

# compile_sources NAME COMPILER...: every source but CUDA's, unoptimised, with warnings as errors.
compile_sources() {
  need_packages ocl-icd-opencl-dev libclblast-dev "${build_packages[@]}"
  local folder=$top/$1 headers=$top/$1/include
  find src -type d -exec mkdir -p "$folder/{}" \;
  # /usr/include as a whole would bring this system's C library along.
  mkdir -p "$headers/OpenCL"
  ln -sf /usr/include/{CL,clblast_c.h,zlib.h,zconf.h,jpeglib.h,jerror.h,jmorecfg.h} \
    /usr/include/libpng/png*.h /usr/include/x86_64-linux-gnu/jconfig.h "$headers"
  # Apple's own header is only in its SDK. Khronos's declares the same functions.
  ln -sf /usr/include/CL/opencl.h "$headers/OpenCL"
  printf '#define MXNET_%s\n' 'BLAS_NAME "none"' 'USE_JPEG 1' 'USE_PNG 1' 'USE_OPENCL 1' \
    'OPENCL_HOME "/opt/clblast"' >"$folder/build_config.h"
  find src -name '*.cpp' -not -path '*/gpu/cuda/*' | grep -E "${MXNET_ONLY:-.}" | sort |
    xargs -P "$cores" -I {} "${@:2}" -std=gnu++17 -O0 -g0 -c {} -o "$folder/{}.o" \
      -Wall -Wextra -Wpedantic -Wshadow -Werror -I"$folder" -Isrc -Isrc/engine -isystem "$headers" \
      -isystem "$(Rscript -e 'cat(R.home("include"))')"
}

check_macos() {
  need_venv zig ziglang==0.17.1
  local processor zig clang common=$top/macos-common
  zig=$("$cache/zig/bin/python" -c 'import ziglang; print(ziglang.__path__[0])')/zig
  # Nearly every source includes these, and they take half of the time. zig caches the rest itself.
  [[ -f $common.h ]] || printf '#include <%s>\n' string vector >"$common.h"
  for processor in aarch64 x86_64; do
    echo "Compiling for $processor-macos"
    clang=("$zig" c++ -target "$processor-macos" -fno-sanitize=all)
    "${clang[@]}" -std=gnu++17 -O0 -g0 -fpch-instantiate-templates -x c++-header -c "$common.h" \
      -o "$common-$processor.pch"
    compile_sources "macos-$processor" "${clang[@]}" -include-pch "$common-$processor.pch" \
      -isystem "$(Rscript -e 'cat(system.file("include", package = "Rcpp"))')"
  done
}

# The compiler of RHEL 8 and Rtools40, and an Rcpp older than that of Ubuntu 22.04.
check_oldest() {
  need_conda gcc8 gxx_impl_linux-64=8
  need_conda rcpp-1.0.7 --no-deps r-rcpp=1.0.7
  # GCC 8 takes a parameter that only a discarded `if constexpr` branch reads for an unused one.
  compile_sources oldest ccache "$cache/gcc8/bin/x86_64-conda-linux-gnu-g++" \
    -Wno-unused-but-set-parameter \
    -isystem "$cache/rcpp-1.0.7/lib/R/library/Rcpp/include"
}

check_windows() {
  need_packages g++-mingw-w64-x86-64-posix libz-mingw-w64-dev wine wine64 ocl-icd-opencl-dev \
    libclblast-dev "${build_packages[@]}"
  local compiler=x86_64-w64-mingw32-@-posix mingw=/usr/x86_64-w64-mingw32 headers=$top/opencl
  # /usr/include as a whole would bring glibc's headers along.
  mkdir -p "$headers"
  ln -sf /usr/include/{CL,clblast_c.h} "$headers"
  cross_build windows Windows AMD64 "$compiler" -DZLIB_INCLUDE_DIR="$mingw/include" \
    -DZLIB_LIBRARY="$mingw/lib/libz.a" -DOPENCL_HEADERS="$headers" -DCLBLAST_HEADERS="$headers"
  grep -q 'define MXNET_USE_CUDNN' "$top/windows/generated/build_config.h" ||
    { echo "Set CUDA_HOME to a toolkit with cuDNN's headers." >&2 && return 1; }

  export WINEPREFIX=$cache/wine WINEDEBUG=-all
  wineboot --init
  in_shards wine "$top/windows/engine_tests.exe"

  echo "Compiling the bindings"
  find src/bindings -name '*.cpp' -print0 | xargs -0 -P "$cores" -I {} ccache "${compiler/@/g++}" \
    -std=gnu++17 -c {} -o /dev/null -Wall -Wextra -Wpedantic -Wshadow -Werror \
    -I"$top/windows/generated" -Isrc -Isrc/engine -isystem "$(Rscript -e 'cat(R.home("include"))')" \
    -isystem "$(Rscript -e 'cat(system.file("include", package = "Rcpp"))')"
}

check_arm() {
  need_packages g++-aarch64-linux-gnu qemu-user
  need_conda zlib-arm --platform linux-aarch64 zlib
  cross_build arm Linux aarch64 aarch64-linux-gnu-@ -DMXNET_WITH_CUDA=OFF -DMXNET_WITH_OPENCL=OFF \
    -DZLIB_INCLUDE_DIR="$cache/zlib-arm/include" -DZLIB_LIBRARY="$cache/zlib-arm/lib/libz.a" \
    -DCMAKE_EXE_LINKER_FLAGS=
  in_shards qemu-aarch64 -L /usr/aarch64-linux-gnu "$top/arm/engine_tests"
}

# install_and_test LIBRARY PATTERN: with the R on the PATH, and the test files that match.
install_and_test() {
  mkdir -p "$1"
  R CMD INSTALL --library="$1" . 2>&1 | tee "$1/install.log" | grep -v -- ' -c .*\.cpp -o '
  ! grep 'warning:' "$1/install.log" || return 1
  R_LIBS=$1 NOT_CRAN=true TESTTHAT_CPUS=$cores Rscript -e 'testthat::test_dir(
    "tests/testthat", filter = commandArgs(TRUE), reporter = "check",
    package = "mxnet", load_package = "installed")' "$2"
}

check_clang() {
  need_packages clang r-cran-testthat r-cran-withr "${build_packages[@]}"
  printf '%s\n' 'CXX17 = clang++' 'CXX17FLAGS = -O2 -Wall -Wextra -Wpedantic' \
    "CXX17FLAGS += -isystem '$(Rscript -e 'cat(system.file("include", package = "Rcpp"))')'" \
    >"$top/Makevars-clang"
  R_MAKEVARS_USER=$top/Makevars-clang install_and_test "$top/clang" '^(op-|model$|fit|survival)'
}

# The only place where tidymodels and DiagrammeR are at hand.
check_conda() {
  need_conda r-current r-base r-rcpp r-cli r-data.table r-jsonlite r-testthat r-withr r-survival \
    r-generics r-parsnip r-dials r-rsample r-tune r-workflows \
    r-diagrammer r-visnetwork r-knitr r-markdown openblas zlib libjpeg-turbo libpng make
  unset R_LIBS R_MAKEVARS_USER
  set +u
  eval "$(micromamba shell activate --shell bash --prefix "$cache/r-current")"
  set -u
  R --version | head -n 1
  install_and_test "$top/conda" .
}

check_oclgrind() {
  tools/oclgrind.sh
}

(($# > 0)) || set -- windows macos arm oldest clang conda oclgrind
mkdir -p "$top"
for platform; do
  declare -F "check_$platform" >/dev/null || { grep '^# Usage' "$0" >&2 && exit 2; }
  printf '\n== %s\n' "$platform"
  ("check_$platform")
done
