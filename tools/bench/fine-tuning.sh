#!/usr/bin/env bash
# Installs the data and the peer, and runs fine-tuning.R with the same arguments.
#   MXNET_BENCH_PYTHON   a Python that has timm; by default one is made in the cache folder
#   MXNET_BENCH_LIBRARY  an R library that has mxnet; by default this checkout is built
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/common.sh

if [[ -n ${MXNET_BENCH_LIBRARY:-} ]]; then R_LIBS=$MXNET_BENCH_LIBRARY:$R_LIBS; else install_package; fi
need_packages dataset-fashion-mnist r-cran-jpeg r-cran-curl r-cran-stringi
[[ -n ${MXNET_BENCH_PYTHON:-} ]] || need_venv fine-tuning torch timm pillow numpy

# These would hold OpenBLAS to another processor's kernels.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
export MXNET_BENCH_PYTHON=${MXNET_BENCH_PYTHON:-$cache/fine-tuning/bin/python}
exec Rscript tools/bench/fine-tuning.R "$@"
