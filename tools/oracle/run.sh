#!/usr/bin/env bash
# Compares this package with the real MXNet 1.9.1: the operators' declarations, their values and
# gradients, and checkpoints and files of images in both directions.
# Usage: tools/oracle/run.sh [--record] [PATTERN]
#   PATTERN               compares only the operators whose names match, or ImageRecordIter
#   --record              if no case differs, keeps MXNet's answer to one case of each operator in
#                         tests/testthat/mxnet-answers.rds
#   MXNET_ORACLE_PYTHON   a Python that has MXNet; by default one is made in the cache folder
#   MXNET_ORACLE_LIBRARY  an R library that has mxnet; by default this checkout is built
#   MXNET_TEST_ARTEFACTS  a folder of published models, which are then compared too
#   MXNET_GPU_BACKEND     "opencl" admits PoCL, so that checkpoints also run on the GPU's kernels
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/common.sh

record=false
if [[ ${1:-} == --record ]]; then record=true && shift; fi

if [[ -n ${MXNET_ORACLE_LIBRARY:-} ]]; then R_LIBS=$MXNET_ORACLE_LIBRARY:$R_LIBS; else install_package; fi
[[ -n ${MXNET_ORACLE_PYTHON:-} ]] || need_venv oracle mxnet==1.9.1 numpy==1.23.5
python=${MXNET_ORACLE_PYTHON:-$cache/oracle/bin/python}

exchange=$(mktemp -d)
trap 'rm -rf "$exchange"' EXIT
# MXNet's own fusion of layers changes a pre-activation ResNet's predictions by 0.03.
export MXNET_SUBGRAPH_BACKEND=NONE MXNET_SUBGRAPH_VERBOSE=0

# Runs a script without MXNet's routine notes, of which it logs one for each case.
compare() {
  "$python" -B "tools/oracle/$1.py" "$exchange" "${@:2}" 2>&1 |
    sed -E '/subgraph backend is not in use|is deprecated|forward_scoring|legacy_json_util|NTC layout/d'
}

Rscript tools/oracle/export.R "$exchange" "${1:-}"
status=0
compare declarations "${1:-}" || status=1
if ! compare operators; then
  status=1
elif $record; then
  Rscript tools/oracle/record.R "$exchange" "${1:-}"
fi
if [[ -z ${1:-} ]]; then
  compare checkpoints || status=1
  Rscript tools/oracle/import.R "$exchange" || status=1
fi
if [[ ImageRecordIter =~ ${1:-.} ]]; then
  compare images || status=1
fi
exit $status
