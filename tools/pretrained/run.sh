#!/usr/bin/env bash
# Compares the pretrained families and the tokenisers with timm, transformers and tokenizers.
# Usage: tools/pretrained/run.sh [vision] [text] [tokens], by default all. It downloads the models.
#   MXNET_PRETRAINED_PYTHON  a Python that has the peers; by default one is made in the cache folder
#   MXNET_BENCH_LIBRARY      an R library that has mxnet; by default this checkout is built
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/common.sh

if [[ -n ${MXNET_BENCH_LIBRARY:-} ]]; then R_LIBS=$MXNET_BENCH_LIBRARY:$R_LIBS; else install_package; fi
need_packages r-cran-curl r-cran-jpeg r-cran-stringi
[[ -n ${MXNET_PRETRAINED_PYTHON:-} ]] ||
  need_venv pretrained torch torchvision timm transformers sentence-transformers scikit-learn

(($# > 0)) || set -- vision text tokens
folder=build/pretrained
mkdir -p "$folder"
for part; do
  "${MXNET_PRETRAINED_PYTHON:-$cache/pretrained/bin/python}" -B "tools/pretrained/$part.py" "$folder"
  Rscript "tools/pretrained/$part.R" "$folder"
done
