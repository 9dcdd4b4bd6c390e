#!/usr/bin/env bash
# Exports networks of GluonCV and GluonNLP with random weights, and compares this package's
# predictions with those of MXNet 1.9.1. For many more, it compares the shapes of the outputs.
# Usage: tools/oracle/zoo.sh [PATTERN]
#   PATTERN               compares only the networks whose names match
#   MXNET_ZOO_PYTHON      a Python that has all three; by default one is made in the cache folder
#   MXNET_ORACLE_LIBRARY  an R library that has mxnet; by default this checkout is built
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/common.sh

if [[ -n ${MXNET_ORACLE_LIBRARY:-} ]]; then R_LIBS=$MXNET_ORACLE_LIBRARY:$R_LIBS; else install_package; fi
if [[ -z ${MXNET_ZOO_PYTHON:-} ]]; then
  # GluonCV imports OpenCV, and GluonNLP compiles an extension.
  need_packages libgl1 libglib2.0-0 python3-dev
  need_venv zoo mxnet==1.9.1 numpy==1.23.5 gluoncv==0.10.5.post0 gluonnlp==0.10.0 'opencv-python<4.11'
fi

exchange=$(mktemp -d)
trap 'rm -rf "$exchange"' EXIT
export MXNET_SUBGRAPH_BACKEND=NONE MXNET_SUBGRAPH_VERBOSE=0

"${MXNET_ZOO_PYTHON:-$cache/zoo/bin/python}" -B -W ignore tools/oracle/zoo.py "$exchange" "${1:-}" 2>&1 |
  sed -E '/subgraph backend is not in use|crop_size/d'
Rscript tools/oracle/zoo.R "$exchange"
