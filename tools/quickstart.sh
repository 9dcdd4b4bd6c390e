#!/usr/bin/env bash
# Installs what is missing (Debian, Ubuntu), builds the package and trains a network.
# Usage: tools/quickstart.sh [FOLDER with Fashion-MNIST's four .gz files]
set -euo pipefail
data=/usr/share/datasets/fashion-mnist
if (($# > 0)); then
  if [[ ! -d $1 ]]; then
    echo "There is no folder $1." >&2
    exit 1
  fi
  data=$(realpath "$1")
fi
cd "$(dirname "$0")/.."
. tools/common.sh

install_package
if (($# == 0)); then
  need_packages dataset-fashion-mnist || echo "Fashion-MNIST could not be installed."
fi
Rscript tools/quickstart.R "$data"
printf '\nTo use this build:  R_LIBS=%q R\nTo install it:      tools/install.sh\n' "$library"
