#!/usr/bin/env bash
# Runs a command with the stand-in of tests/engine/cuda/stand_in in place of NVIDIA's driver and
# libraries. The package must have been configured, with the real toolkit and cuDNN.
# Usage: tests/cuda/stand-in.sh COMMAND...
set -euo pipefail
caller=$PWD
cd "$(dirname "$0")/../.."
. tools/common.sh
home=$PWD/build/stand-in

configured() {
  sed -n "s/^#define $1 \"\(.*\)\"$/\1/p" src/engine/build_config.h
}

build_library() {
  local sources=(tests/cuda/exports.cpp tests/engine/cuda/stand_in/*.cpp
    src/engine/base/{environment,error,host,shape,shared_library,text}.cpp)
  local objects=("${sources[@]/#/$home/}") name
  dirname "${objects[@]}" | xargs -d '\n' mkdir -p "$home/lib"
  printf '%s\0' "${sources[@]}" | xargs -0 -P "$cores" -I {} \
    c++ -std=c++17 -O2 -fpic -fvisibility=hidden -Wall -Wextra -Werror -Isrc/engine -Itests/engine \
    -isystem "$(configured MXNET_CUDNN_HOME)/include" -isystem "$(configured MXNET_CUDA_HOME)/include" \
    -c {} -o "$home/{}.o"
  c++ -shared -Wl,--no-undefined "${objects[@]/%/.o}" -ldl -o "$home/lib/libcuda.so.1"
  # Links, so that every name opens the one machine.
  for name in {nvrtc,cublas}.so.13 nvrtc-builtins.so.13.0 \
    cudnn_{graph,ops,adv,cnn,heuristic,engines_precompiled,engines_runtime_compiled}.so.9; do
    ln -sf libcuda.so.1 "$home/lib/lib$name"
  done
}

build_library
# Its modules are no use to a real driver, so they have a cache of their own.
export R_USER_CACHE_DIR=$cache/stand-in
export LD_LIBRARY_PATH=$home/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export CUDA_HOME=$home CUDNN_HOME=$home MXNET_GPU_BACKEND=cuda MXNET_STAND_IN=$home/lib/libcuda.so.1
cd "$caller"
exec "$@"
