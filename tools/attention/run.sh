#!/usr/bin/env bash
# Checks attention on the CPU. It fails if the losses or the memory are off.
# Usage: tools/attention/run.sh [losses] [memory] [speed]
#   losses   trains a small causal transformer here and in PyTorch, from the same weights
#   memory   trains one on up to 16,384 steps, and checks that memory grows linearly
#   speed    times attention, GELU and LayerNorm beside PyTorch's
#   MXNET_BENCH_PYTHON   a Python that has torch; by default one is made in the cache folder
#   MXNET_BENCH_LIBRARY  an R library that has mxnet; by default this checkout is built
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/common.sh

if [[ -n ${MXNET_BENCH_LIBRARY:-} ]]; then R_LIBS=$MXNET_BENCH_LIBRARY:$R_LIBS; else install_package; fi
[[ -n ${MXNET_BENCH_PYTHON:-} ]] || need_venv bench torch numpy

# These would hold OpenBLAS to another processor's kernels.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
hold_peers_to_our_instruction_set
exec "${MXNET_BENCH_PYTHON:-$cache/bench/bin/python}" -B tools/attention/against_pytorch.py "$@"
