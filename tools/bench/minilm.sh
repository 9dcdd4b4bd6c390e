#!/usr/bin/env bash
# Times mx.embed() with MiniLM beside ONNX Runtime and OpenVINO, in float32 and in int8. See --help.
#   MXNET_BENCH_PYTHON   a Python that has the packages below; by default one is made
#   MXNET_BENCH_LIBRARY  an R library that has mxnet; by default this checkout is built
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/common.sh

if [[ -n ${MXNET_BENCH_LIBRARY:-} ]]; then R_LIBS=$MXNET_BENCH_LIBRARY:$R_LIBS; else install_package; fi
need_packages r-cran-curl r-cran-stringi
[[ -n ${MXNET_BENCH_PYTHON:-} ]] || need_runtimes minilm 'tokenizers<1' huggingface_hub
export ORT_DISABLE_TELEMETRY=1
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
hold_peers_to_our_instruction_set
exec "${MXNET_BENCH_PYTHON:-$cache/minilm/bin/python}" -B tools/bench/minilm.py "$@"
