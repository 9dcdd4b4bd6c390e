#!/usr/bin/env bash
# Installs the real package from, into and against awkward paths, then changes the machine under it.
# The toolkit is made up, except for its headers. Without those only the first two tests run.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
real_toolkit=${CUDA_HOME:-/usr/local/cuda}
# shellcheck source=tests/configure/harness.sh
. "$root/tests/configure/harness.sh"
unset MXNET_GPU_BACKEND
# The same on every run, so that ccache knows the files.
work="$root/build/José's #1 files"
toolkit="$work/CUDA 12"
export R_LIBS="$work/R library" MXNET_KERNEL_CACHE=0

install_awkwardly() {
  rm -rf "$work"
  mkdir -p "$work/source" "$toolkit"/lib64 "$work/driver" "$R_LIBS"
  cp -r "$root"/{DESCRIPTION,NAMESPACE,configure,cleanup,R,src,inst,tools} "$work/source"
  cd "$work/source"
  local options=--without-cuda
  if [[ -f $real_toolkit/include/nvrtc.h && -f $real_toolkit/include/cudnn.h ]]; then
    ln -s "$real_toolkit/include" "$toolkit/include"
    options="--with-cuda=\"$toolkit\""
  fi
  MXNET_CONFIGURE_ARGS="$options --without-opencl" R CMD INSTALL --no-byte-compile . \
    >install.log 2>&1 || { cat install.log && exit 1; }
}

make_libraries() {
  c++ -std=c++17 -shared -fpic -Isrc/engine -isystem "$toolkit/include" \
    "$root"/tests/configure/made-up-cuda/*.cpp -o "$work/driver/libcuda.so.1"
  local name
  for name in {nvrtc,cublas}.so.12 nvrtc-builtins.so.12.4 \
    cudnn_{graph,ops,adv,cnn,heuristic,engines_precompiled,engines_runtime_compiled}.so.9; do
    cp "$work/driver/libcuda.so.1" "$toolkit/lib64/lib$name"
  done
}

in_r() {
  Rscript -e 'library(mxnet)' -e "$1" >output 2>&1
}

# with_card DRIVER CAPABILITY CODE
with_card() {
  LD_LIBRARY_PATH=$work/driver MADE_UP_DRIVER=$1 MADE_UP_CAPABILITY=$2 in_r "$3"
}

gpu_error='cat(tryCatch(mx.nd.ones(1, mx.gpu()), mxnet_error_device = conditionMessage))'

test_it_trains_with_an_empty_library_path() {
  LD_LIBRARY_PATH='' in_r 'print(mx.fit(Species ~ ., iris, epochs = 2)); cat(find.package("mxnet"))'
  has output 'epoch'
  has output "$R_LIBS/mxnet"
}

test_the_compiler_is_silent() {
  cp install.log output
  has output 'engine/base/error.o'
  lacks output 'warning:'
  lacks output 'Warning'
}

define_cuda_tests() {
  test_a_missing_driver_is_named() {
    ! ldconfig -p | grep -q libcuda.so.1 || return 0
    in_r "$gpu_error"
    has output 'install a driver'
    has output 'libcuda.so.1'
  }

  test_an_old_card_is_named_with_driver_and_library() {
    with_card 12040 35 "$gpu_error"
    has output 'Made-up Card (compute capability 3.5, with the driver for CUDA 12.4)'
    has output "too old for CUDA 12.4 ($toolkit/lib64/libnvrtc.so.12)"
  }

  test_an_old_driver_is_named_with_card_and_library() {
    with_card 11080 70 "$gpu_error"
    has output 'Made-up Card (compute capability 7.0, with the driver for CUDA 11.8)'
    has output "($toolkit/lib64/libnvrtc.so.12): the driver is too old"
  }

  test_a_card_too_old_for_cudnn_is_used_without_it() {
    with_card 12040 70 'options(width = 500); mx.info(); mx.nd.array(41:42, mx.gpu())'
    has output 'is too old for cuDNN 9.19.0'
    has output '41 42'
  }

  test_the_self_test_finds_wrong_values() {
    with_card 12040 70 'cat("Verdict:", mx.selftest())'
    grep -qE 'e\+00 +1e-04 +FAILED$' output
    has output 'Verdict: FALSE'
  }

  test_with_the_toolkit_removed_it_loads_and_lists_the_paths() {
    mv "$toolkit" "$toolkit.gone"
    trap 'mv "$toolkit.gone" "$toolkit"' EXIT
    with_card 12040 70 "print(mx.nd.ones(2) + 41); print(mx.info()\$backends); $gpu_error"
    has output '42 42'
    has output "$toolkit/lib64/libnvrtc.so.12"
    has output "$toolkit/lib/libnvrtc.so.12"
  }
}

install_awkwardly
if [[ -e $toolkit/include ]]; then
  make_libraries
  define_cuda_tests
else
  echo "No headers of CUDA and cuDNN in $real_toolkit: the tests of drivers and cards are skipped."
fi
run_tests installed
