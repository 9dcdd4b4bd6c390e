#!/usr/bin/env bash
# Runs the same networks with mxnet and its peers, and prints the ratios. See --help.
#   MXNET_BENCH_PYTHON   a Python that has the packages below; by default one is made in the cache folder
#   MXNET_ORACLE_PYTHON  likewise for MXNet 1.9.1; set it to nothing to leave MXNet out
#   MXNET_BENCH_LIBRARY  an R library that has mxnet; by default this checkout is built
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/common.sh

if [[ -n ${MXNET_BENCH_LIBRARY:-} ]]; then R_LIBS=$MXNET_BENCH_LIBRARY:$R_LIBS; else install_package; fi
[[ -n ${MXNET_BENCH_PYTHON:-} ]] || need_runtimes bench torch numpy onnxscript
need_packages time
[[ $* != *--ranks* ]] || need_packages openmpi-bin
if [[ ! -v MXNET_ORACLE_PYTHON ]]; then
  need_venv oracle mxnet==1.9.1 numpy==1.23.5
  MXNET_ORACLE_PYTHON=$cache/oracle/bin/python
fi

export ORT_DISABLE_TELEMETRY=1
# These would hold OpenBLAS to another processor's kernels.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
hold_peers_to_our_instruction_set
exec "${MXNET_BENCH_PYTHON:-$cache/bench/bin/python}" -B tools/bench/compare.py \
  --apache "$MXNET_ORACLE_PYTHON" "$@"
