#!/usr/bin/env bash
# Measures the machine's limits, and times single layers beside oneDNN.
# Usage: tools/bench/kernels.sh [NETWORK | limits]      MXNET_NUM_THREADS defaults to 2.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/common.sh

need_packages g++ ccache cmake ninja-build zlib1g-dev libdnnl-dev >&2
cmake -S tools -B build/bench -G Ninja --log-level=WARNING -DMXNET_BENCH=ON -DMXNET_LIBRARY=OFF \
  -DMXNET_WITH_CUDA=OFF -DMXNET_WITH_OPENCL=OFF >/dev/null
cmake --build build/bench --parallel "$cores" >build/bench/log || {
  cat build/bench/log >&2
  exit 1
}

export MXNET_NUM_THREADS=${MXNET_NUM_THREADS:-2}
export OMP_NUM_THREADS=$MXNET_NUM_THREADS
hold_peers_to_our_instruction_set
exec build/bench/kernel_bench "$@"
