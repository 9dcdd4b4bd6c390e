#!/usr/bin/env bash
# Installs the data sets and the peers, and runs accuracy.R with the same arguments.
#   MXNET_BENCH_PYTHON   a Python that has catboost and xgboost; by default one is made in the cache
#   MXNET_BENCH_LIBRARY  an R library that has mxnet; by default this checkout is built
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/common.sh

if [[ -n ${MXNET_BENCH_LIBRARY:-} ]]; then R_LIBS=$MXNET_BENCH_LIBRARY:$R_LIBS; else install_package; fi
need_packages r-cran-mlbench r-cran-mass r-cran-ggplot2 r-cran-survival r-cran-ranger
[[ -n ${MXNET_BENCH_PYTHON:-} ]] || need_venv accuracy catboost xgboost-cpu pandas scikit-learn

# These would hold OpenBLAS to another processor's kernels.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
export MXNET_BENCH_PYTHON=${MXNET_BENCH_PYTHON:-$cache/accuracy/bin/python}
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
exec Rscript tools/bench/accuracy.R "$@"
