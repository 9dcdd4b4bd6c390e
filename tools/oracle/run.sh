#!/usr/bin/env bash
# Compares this package with the real MXNet 1.9.1: the operators' declarations, their values and
# gradients, and checkpoints in both directions.
# Usage: tools/oracle/run.sh [PATTERN], for only the operators whose names match.
#   MXNET_ORACLE_PYTHON   a Python that has MXNet; by default one is made in the cache folder
#   MXNET_ORACLE_LIBRARY  an R library that has mxnet; by default this checkout is built
#   MXNET_TEST_ARTEFACTS  a folder of published models, which are then compared too
#   MXNET_GPU_BACKEND     "opencl" admits PoCL, so that checkpoints also run on the GPU's kernels
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/common.sh

if [[ -n ${MXNET_ORACLE_LIBRARY:-} ]]; then R_LIBS=$MXNET_ORACLE_LIBRARY:$R_LIBS; else install_package; fi
[[ -n ${MXNET_ORACLE_PYTHON:-} ]] || need_venv oracle mxnet==1.9.1 numpy==1.23.5
python=${MXNET_ORACLE_PYTHON:-$cache/oracle/bin/python}

exchange=$(mktemp -d)
trap 'rm -rf "$exchange"' EXIT
# MXNet's own fusion of layers changes a pre-activation ResNet's predictions by 0.03.
export MXNET_SUBGRAPH_BACKEND=NONE MXNET_SUBGRAPH_VERBOSE=0

Rscript tools/oracle/export.R "$exchange" "${1:-}"
status=0
"$python" -B tools/oracle/declarations.py "$exchange" || status=1
"$python" -B tools/oracle/operators.py "$exchange" || status=1
if [[ -z ${1:-} ]]; then
  "$python" -B tools/oracle/checkpoints.py "$exchange" || status=1
  Rscript tools/oracle/import.R "$exchange" || status=1
fi
exit $status
