#!/usr/bin/env bash
# Checks mx.onnx.load() against ONNX's node tests, and it and mx.onnx.save() against ONNX Runtime.
# Usage: tools/onnx/run.sh [nodes] [exports] [resnet] [save], by default all. It downloads models.
#   MXNET_ONNX_PYTHON    a Python that has the peers; by default one is made in the cache folder
#   MXNET_BENCH_LIBRARY  an R library that has mxnet; by default this checkout is built
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/common.sh

if [[ -n ${MXNET_BENCH_LIBRARY:-} ]]; then R_LIBS=$MXNET_BENCH_LIBRARY:$R_LIBS; else install_package; fi
need_packages r-cran-rprotobuf
# Later wheels of onnx have no node tests.
[[ -n ${MXNET_ONNX_PYTHON:-} ]] ||
  need_venv onnx onnx==1.22.0 onnxruntime onnxscript torch torchvision timm transformers
python=${MXNET_ONNX_PYTHON:-$cache/onnx/bin/python}

(($# > 0)) || set -- nodes exports resnet save
for part; do
  case $part in
    nodes)
      package=$("$python" -c 'import onnx; print(onnx.__path__[0])')
      Rscript tools/onnx/nodes.R "$package/backend/test/data/node"
      ;;
    exports | resnet)
      "$python" -B tools/onnx/exports.py build/onnx/exports
      Rscript "tools/onnx/$part.R" build/onnx/exports
      ;;
    save)
      need_packages r-cran-testthat r-cran-withr r-cran-curl r-cran-png r-cran-stringi \
        r-cran-survival
      rm -rf build/onnx/saved && mkdir -p build/onnx/saved
      Rscript tools/onnx/save.R build/onnx/saved . \
        tables networks benchmarks artefacts hub operators
      "$python" -B tools/onnx/save.py build/onnx/saved
      ;;
    *) grep '^# Usage' tools/onnx/run.sh >&2 && exit 2 ;;
  esac
done
