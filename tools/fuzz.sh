#!/usr/bin/env bash
# Runs libFuzzer, with ASan and UBSan, on one of the parsers in tests/engine/fuzz or on each.
# Usage: tools/fuzz.sh [all | TARGET] [SECONDS], by default 600 for each. 0 only builds.
# The corpus grows from run to run in build/fuzz/TARGET, and an input that fails is left there.
# To run it again: MXNET_FUZZ_TARGET=TARGET build/fuzz/fuzzer FILE
set -euo pipefail
cd "$(dirname "$0")/.."
. tools/common.sh

seconds=${2:-600}
need_packages clang libclang-rt-dev ccache cmake ninja-build zlib1g-dev
CXX=clang++ cmake -S tools -B build/fuzz -G Ninja --log-level=WARNING -DMXNET_LIBRARY=OFF \
  -DMXNET_FUZZ=ON -DMXNET_SANITIZE=address,undefined -DMXNET_WERROR="${MXNET_WERROR:-OFF}"
cmake --build build/fuzz --parallel "$cores"
((seconds > 0)) || exit 0

# Every input becomes a file, so keep those in memory.
[[ ! -w /dev/shm ]] || export TMPDIR=/dev/shm
targets=${1:-all}
[[ $targets != all ]] || targets=$(build/fuzz/fuzzer)
for target in $targets; do
  folder=build/fuzz/$target
  mkdir -p "$folder/corpus"
  MXNET_FUZZ_TARGET=$target MXNET_FUZZ_FOLDER=$folder UBSAN_OPTIONS=print_stacktrace=1 \
    build/fuzz/fuzzer -max_total_time="$seconds" -max_len=4096 -len_control=100 \
    -timeout=20 -malloc_limit_mb=256 -print_final_stats=1 \
    -dict="$folder/dictionary" -artifact_prefix="$folder/" "$folder/corpus"
done
