#!/usr/bin/env bash
# Installs what is missing (Debian, Ubuntu), builds, and runs the tests.
# Usage: tools/test.sh [configure | installed | r [FILE PATTERN] | cuda [FILE PATTERN] |
#                       engine [GTEST FILTER] | library]
# MXNET_SANITIZE=address,undefined or =thread builds the last two with those sanitizers.
set -euo pipefail
cd "$(dirname "$0")/.."
. tools/common.sh

test_configure() {
  bash tests/configure/run.sh
}

test_installed() {
  bash tests/configure/installed.sh
}

# run_testthat PATTERN [WRAPPER]
run_testthat() {
  NOT_CRAN=true TESTTHAT_CPUS=$cores "${@:2}" Rscript -e 'testthat::test_dir(
    "tests/testthat", filter = commandArgs(TRUE), reporter = "check",
    package = "mxnet", load_package = "installed")' "$1"
}

test_r() {
  install_package
  # To check that each side reads the other's cache of pretrained models.
  need_venv hub huggingface_hub
  export MXNET_TEST_PYTHON=$cache/hub/bin/python
  run_testthat "${1:-.}"
}

# The package itself, through its CUDA runtime, on a stand-in for a card.
test_cuda() {
  need_cuda
  install_package
  local log=$PWD/build/fallbacks.log
  rm -f "$log"
  MXNET_GPU_FALLBACK_LOG=$log FASHION_MNIST=${FASHION_MNIST:-/usr/share/datasets/fashion-mnist} \
    run_testthat "${1:-^(gpu-training|selftest|info)$}" tests/cuda/stand-in.sh
  [[ ! -e $log ]] || { echo "The GPU fell back to slow paths:" && cat "$log" && return 1; }
}

build=build/engine${MXNET_SANITIZE:+-${MXNET_SANITIZE//,/-}}

build_target() {
  cmake -S tools -B "$build" -G Ninja --log-level=WARNING -DMXNET_TESTS=ON \
    -DMXNET_SANITIZE="${MXNET_SANITIZE:-}" -DMXNET_WERROR="${MXNET_WERROR:-OFF}"
  cmake --build "$build" --parallel "$cores" --target "$1" -- -k 0
}

test_engine() {
  build_target engine_tests
  # Most tests use one core, so they are dealt out to a process for each.
  seq 0 $((cores - 1)) | GTEST_TOTAL_SHARDS=$cores xargs -P "$cores" -I {} \
    env GTEST_SHARD_INDEX={} "$build/engine_tests" --gtest_brief=1 --gtest_filter="${1:-*}"
}

test_library() {
  build_target library_tests
  "$build/library_tests" --gtest_brief=1
  [[ -d $library/mxnet ]] || install_package
  bash tests/cpp/examples.sh "$build"
}

# PoCL runs the GPU backend's kernels on the processor.
need_packages "${build_packages[@]}" r-cran-testthat r-cran-withr cmake ninja-build libgtest-dev \
  libgmock-dev pocl-opencl-icd ocl-icd-opencl-dev libclblast-dev r-cran-caret openmpi-bin mpich \
  nlohmann-json3-dev dataset-fashion-mnist r-cran-bit64 r-cran-digest r-cran-readr r-cran-survival \
  r-cran-generics r-cran-jpeg r-cran-png r-cran-curl r-cran-httpuv r-cran-callr r-cran-stringi \
  r-cran-rprotobuf

nvidia-smi -L >/dev/null 2>&1 || export MXNET_GPU_BACKEND=${MXNET_GPU_BACKEND-opencl}
# Two devices, so that batches can be split across them.
export POCL_DEVICES=${POCL_DEVICES-pthread pthread}
# Compiled kernels are most of the GPU tests' time, so they are kept between runs.
export R_USER_CACHE_DIR=$cache POCL_CACHE_DIR=$cache/pocl

if [[ -z ${MXNET_TEST_ARTEFACTS:-} && -d ../shared/artefacts ]]; then
  export MXNET_TEST_ARTEFACTS=$PWD/../shared/artefacts
fi

case ${1:-all} in
  all)
    test_configure
    test_r ''
    test_installed
    test_engine ''
    test_library
    [[ $(uname) != Linux ]] || test_cuda ''
    ;;
  configure | installed | r | cuda | engine | library) "test_$1" "${2:-}" ;;
  *) grep -A1 '^# Usage' tools/test.sh >&2 && exit 2 ;;
esac
